"""Runs a job's command and writes down how it ended, so that this is known even if the server has restarted since."""

import subprocess
import sys
from pathlib import Path

EXIT_CODE = "exit-code"

if __name__ == "__main__":
    code = subprocess.call([sys.executable, "-u", "-m", "ringless_server", *sys.argv[1:]])
    Path(EXIT_CODE).write_text(str(code))
