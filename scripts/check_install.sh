#!/usr/bin/env bash
# Installs the package outside the checkout, first from a wheel and then from a git URL of HEAD,
# and runs the demo and the deployment with each.
set -euo pipefail

checkout=$(git rev-parse --show-toplevel)
scratch=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill "$server"; rm -rf "$scratch"' EXIT
cd "$scratch"
export PREFECT_HOME="$scratch/prefect" PIP_DISABLE_PIP_VERSION_CHECK=1 DO_NOT_TRACK=1
unset PREFECT_API_URL PYTHONPATH

check() {
    env/bin/visual-explica demo "$1"
    env/bin/python -c "import visual_explica; assert len(visual_explica.load('$1/releases/1.0.0')) == 6"
    env/bin/python -c "from importlib.resources import files; files('visual_explica_annotations').joinpath('pick.xml').read_text()"
    rm -r "$1/releases"

    port=$(env/bin/python -c "import socket; print(socket.create_server(('127.0.0.1', 0)).getsockname()[1])")
    api="http://127.0.0.1:$port/api"
    deployment=build-visual-explica/build-visual-explica
    env/bin/visual-explica serve "$1" --port "$port" > "$1.log" 2>&1 &
    server=$!
    for _ in $(seq 300); do
        curl --silent "$api/deployments/name/$deployment" | grep --quiet "$scratch/$1" && break
        sleep 1
    done
    PREFECT_API_URL=$api env/bin/prefect deployment run "$deployment" --watch
    kill "$server"
    wait "$server" || true
    server=
    env/bin/visual-explica verify "$1/releases/1.0.0"
}

"${PYTHON:-python3}" -m venv env
env/bin/pip wheel --quiet --no-deps --wheel-dir dist "$checkout"
env/bin/pip install --quiet --constraint "$checkout/constraints.txt" dist/*.whl
check from-wheel

env/bin/pip uninstall --quiet --yes visual-explica
env/bin/pip install --quiet --constraint "$checkout/constraints.txt" "git+file://$checkout"
check from-git
echo "Both installs work."
