# shellcheck shell=bash
# Sourced by the other scripts, which then run from the top of the checkout.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

step() {
    printf '\n== %s\n' "$*" >&2
}

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# Prints the comment at the top of the running script, and exits with status $1.
usage() {
    sed -n '2,/^$/s/^# \?//p' "scripts/${0##*/}"
    exit "$1"
}

# wait_until SECONDS COMMAND...
wait_until() {
    local deadline=$((SECONDS + $1))
    until "${@:2}"; do
        ((SECONDS < deadline)) || return 1
        sleep 0.2
    done
}

free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

apt_get() {
    local command=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@")
    if ((EUID == 0)); then "${command[@]}"; else sudo "${command[@]}"; fi
}

# Leaves apt, sudo and the network alone when everything is there already.
install_missing() {
    local package missing=()
    for package in "$@"; do
        dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    command -v apt-get >/dev/null || fail "this needs Debian or Ubuntu; see docs/development.md"
    step "Installing ${missing[*]}"
    # One broken third-party source should not stop us: the install fails if it matters.
    apt_get update || true
    apt_get install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# install_lists NAME... installs the packages in scripts/packages/NAME.txt.
install_lists() {
    local list packages=()
    for list in "$@"; do
        mapfile -t -O "${#packages[@]}" packages < <(grep '^[a-z]' "scripts/packages/$list.txt")
    done
    install_missing "${packages[@]}"
}

# make_venv [--system-site-packages] FOLDER REQUIREMENTS...
# It uses the distribution's Python, whatever is on PATH. $UV may name a uv to use in place of pip.
make_venv() {
    local options=()
    [[ $1 != --* ]] || { options=("$1") && shift; }
    local folder=$1 lists=("${@:2}")
    cat "${lists[@]}" | cmp -s - "$folder/installed.txt" && return
    step "Installing ${lists[*]} into $folder"
    # uv does not see the system's packages, and would fetch them again.
    if [[ -n ${UV:-} && ${#options[@]} == 0 ]]; then
        "$UV" venv --quiet --seed --allow-existing --python /usr/bin/python3 "$folder"
        "$UV" pip install --quiet --python "$folder" "${lists[@]/#/--requirement=}"
    else
        /usr/bin/python3 -m venv "${options[@]}" "$folder"
        # Python compiles what it imports, which is a small part of what pip would compile.
        "$folder/bin/pip" install --quiet --no-compile "${lists[@]/#/--requirement=}"
    fi
    cat "${lists[@]}" >"$folder/installed.txt"
}

install_test_tools() {
    install_lists build host test
    make_venv .venv tests/requirements.txt
}

install_full_packages() {
    local lists=(build host test full)
    [[ $(uname -m) == aarch64 ]] || lists+=(cross)
    install_lists "${lists[@]}"
}

# These go in a venv of their own, so that `scripts/test` cannot come to need them unnoticed.
install_full_tools() {
    install_full_packages
    make_venv .venv-full tests/requirements.txt tests/requirements-full.txt
    make_venv .venv-upstream tests/requirements-upstream.txt
}

# PyPI's PyTorch brings gigabytes of CUDA, so pip gets it only where the distribution has none.
install_client_tools() {
    if apt-cache show python3-torch 2>/dev/null | grep '^Version' >/dev/null; then
        # PyPI's pandas would bring NumPy 2, which a PyTorch built against NumPy 1 cannot use.
        install_missing python3-torch python3-pandas
    fi
    make_venv --system-site-packages .venv-client python/tests/requirements.txt
}

install_wheel_tools() {
    install_lists build host wheel
    make_venv .venv-build python/wheel/requirements.txt
}

install_native_tools() {
    install_wheel_tools
    make_venv .venv-wheel python/tests/requirements-native.txt
}

# configure FOLDER [MESON_OPTION...]
configure() {
    step "Building in $1"
    if [[ -f $1/build.ninja ]]; then
        (($# == 1)) || meson configure "$@" >/dev/null
    else
        meson setup "$@"
    fi
}

# build FOLDER [MESON_OPTION...]
build() {
    configure "$@"
    ninja -C "$1"
}

# fit_demo MODEL DATA_FOLDER QIPF_COMMAND...
fit_demo() {
    step "Fitting the demo model"
    "${@:3}" fit -o "$1" --outputs "$2/reference_outputs.npy" \
        --activations "$2/reference_activations.npy" \
        --labels "$2/reference_labels.npy" --classes "$2/classes.txt"
}
