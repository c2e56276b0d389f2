import subprocess
import sys


def test_the_programs_warning_filters_are_left_alone():
    script = "import warnings, numpy, PIL.Image; before = warnings.filters[:]; import ringless_models.vision.pictures; "
    subprocess.run([sys.executable, "-c", script + "assert warnings.filters == before"], check=True)
