#!/bin/sh
# Print the lock file for the environment of the given Python. `make lock` calls it.
set -eu
echo "# The versions that make and the images install, as pip constraints. Written by \`make lock\`."
"$1" -m pip freeze --exclude-editable | grep -Eiv '^(nvidia-|cuda-|triton)' | sed 's/+cpu$//'
