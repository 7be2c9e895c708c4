"""Every speed figure in docs/performance.md. Its arguments go to engines.py."""

import subprocess
import sys
from pathlib import Path

for script, arguments in (("engines.py", sys.argv[1:]), ("planners.py", []), ("sparse_scaling.py", [])):
    print(f"== {script}", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(script), *arguments], check=True)
