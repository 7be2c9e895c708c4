site_name: rfcheck
site_description: Checks the theory of exploration in tabular episodic MDPs by computation
strict: true
use_directory_urls: false  # so that site/index.html works from disk
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/reference.py, docs/links.py, docs/formulas.py]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

extra_css: [site.css]

markdown_extensions:
  - pymdownx.betterem  # so that V* starts no italics
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as GitHub names headings

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/reference.py:LiveDocstrings]
            docstring_style: numpy
            docstring_options: {warnings: false}  # tests/test_docstrings.py checks them against the live signatures
            docstring_section_style: list
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            members_order: source
            separate_signature: true
            merge_init_into_class: true
            filters: ["!^_"]

nav:
  - Overview: index.md
  - tutorial.md
  - one-check.md
  - refereeing.md
  - Bring your own:
      - variants.md
      - agents.md
      - lemmas.md
      - run-lemmas.md
      - models.md
      - planning.md
  - Run it:
      - commands.md
      - proofs.md
      - sharpest.md
      - compare.md
      - report.md
      - long-jobs.md
  - What a verdict means:
      - claims.md
      - statistics.md
      - judge.md
      - compiling.md
      - search.md
      - oracles.md
  - The literature:
      - findings.md
      - rf-pinsker.md
      - rf-joint.md
      - algorithms.md
      - horizon-free.md
      - sources.md
  - Look up:
      - reference.md
      - performance.md
      - architecture.md
