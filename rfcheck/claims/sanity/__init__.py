"""The sanity checks, which every algorithm gets without declaring them. They refute, and never give `holds`."""
