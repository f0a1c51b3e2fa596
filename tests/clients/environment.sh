# Sourced by `test` and `lint`. Installs the pinned clients beside them, once for each change of the pins.
if ! cmp -s requirements.txt .venv/installed; then
    python3 -m venv --clear .venv
    .venv/bin/pip install --quiet --no-deps --no-compile --requirement requirements.txt
    cp requirements.txt .venv/installed
fi
if ! cmp -s package-lock.json node_modules/.installed; then
    npm ci --silent --ignore-scripts --no-audit --no-fund --no-update-notifier
    cp package-lock.json node_modules/.installed
fi
