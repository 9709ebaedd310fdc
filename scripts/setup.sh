# shellcheck shell=bash
# What the scripts share: installing system packages and building. Messages go to standard error.

root=$(cd -P "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

cache=${XDG_CACHE_HOME:-$HOME/.cache}/npuref

library_packages=(
  catch2 libcli11-dev libcsv-dev libeigen3-dev libfmt-dev libhwy-dev librandom123-dev
  libtbb-dev libxxhash-dev nlohmann-json3-dev
)
build_packages=(ninja-build "${library_packages[@]}")

# Clang would otherwise take the standard library of Debian's GCC.
get_clang_toolchain_flag() { echo "--gcc-install-dir=$(dirname "$(c++ -print-libgcc-file-name)")"; }

# Installs those of the named Debian packages that are missing. Elsewhere CMake names what it lacks.
install_packages() {
  command -v dpkg-query >/dev/null || return 0
  local missing=() package as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "npuref: packages are missing; as root, run: apt-get install ${missing[*]}" >&2
      return 2
    fi
    as_root=(sudo)
  fi
  echo "npuref: installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Creates an environment of conda-forge's latest packages, unless it exists. Delete it to upgrade.
create_conda_environment() {
  local prefix=$1
  shift
  [[ $(cat "$prefix/complete" 2>/dev/null) != "$*" ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "npuref: micromamba is required to install $*; see docs/development.md" >&2
    return 2
  fi
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@" >&2
  echo "$*" >"$prefix/complete"
}

# Installs the Python linters and build tools in a virtual environment, and sets `tools` to its bin/.
install_python_tools() {
  local packages=(auditwheel patchelf 'nanobind>=3.1' 'scikit-build-core>=1.2' numpy mypy==2.5.0 ruff==0.17.9)
  tools=$cache/tools/bin
  [[ $(cat "$cache/tools/complete" 2>/dev/null) != "${packages[*]}" ]] || return 0
  install_packages python3 python3-dev python3-venv
  python3 -m venv --clear "$cache/tools"
  "$tools/pip" install --quiet "${packages[@]}" >&2
  echo "${packages[*]}" >"$cache/tools/complete"
}

# Debian 12's own g++ and cmake are too old, so the scripts never install them.
require_toolchain() {
  local cmake_version compiler=${CXX:-c++} library_version
  cmake_version=$(cmake --version 2>/dev/null | awk 'NR == 1 { print $3 }') || true
  # shellcheck disable=SC2086  # CXX may hold arguments.
  library_version=$(printf '#include <cstddef>\n_GLIBCXX_RELEASE\n' | $compiler -xc++ -E -P - 2>/dev/null | tail -n 1) || true
  if printf '4.4\n%s\n' "$cmake_version" | sort -VC && [[ $library_version =~ ^[0-9]+$ ]] && ((library_version >= 16)); then
    return 0
  fi
  echo "npuref: GCC 16 and CMake 4.4 or newer are required, but $compiler is GCC ${library_version:-(not found)}" \
    "and cmake is ${cmake_version:-(not found)}. Install them and put them first on PATH; see docs/installing.md." >&2
  return 2
}

# Brings a target up to date in build/, and says nothing if it already is.
build() {
  if [[ ! -f $root/build/build.ninja && ! -f $root/build/Makefile ]]; then
    require_toolchain
    install_packages "${build_packages[@]}"
    echo "npuref: building, which takes a few minutes the first time" >&2
    cmake -S "$root" --preset default >/dev/null
  fi
  # A terminal gets the build's progress line from a second on; a log is shown only on failure.
  local log
  log=$(mktemp)
  cmake --build "$root/build" --parallel "$(nproc)" --target "$1" >"$log" 2>&1 &
  local builder=$! ticks=0
  while [[ -t 2 ]] && kill -0 "$builder" 2>/dev/null; do
    ((++ticks > 20)) && printf '\r\033[K%.78s' "$(tail -n 1 "$log")" >&2
    sleep 0.05
  done
  ((ticks <= 20)) || printf '\r\033[K' >&2
  wait "$builder" || { cat "$log" >&2; rm "$log"; return 2; }
  rm "$log"
}
