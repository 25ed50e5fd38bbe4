# shellcheck shell=bash disable=SC2034
# What differs by operating system. The scripts that run on macOS read this; its bash is version 3.

cpus=$(getconf _NPROCESSORS_ONLN)

if [ "$(uname)" = Darwin ]; then
  system=macos
  packages_for_build="python cmake ninja highway nlohmann-json opencl-headers"
  packages_for_test="googletest ccache"
  packages_for_full=
  rust_package=rust
  packages_for_dev() { :; } # the linters and fuzzers run on Linux
  # Homebrew keeps these headers out of the compiler's sight.
  if command -v brew >/dev/null; then
    CMAKE_PREFIX_PATH=$(brew --prefix):$(brew --prefix)/opt/opencl-headers${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
    export CMAKE_PREFIX_PATH
  fi
  package_manager=brew
  is_installed() { brew list --formula "$1" >/dev/null 2>&1; }
  fetch_packages() { brew install "$@"; }
else
  system=linux
  cpus=$(nproc)
  packages_for_build="g++ cmake ninja-build git python3-dev python3-venv libhwy-dev nlohmann-json3-dev zlib1g-dev opencl-c-headers"
  packages_for_test="libgtest-dev ccache pocl-opencl-icd"
  packages_for_full="g++-aarch64-linux-gnu qemu-user oclgrind"
  rust_package=cargo
  packages_for_dev() {
    command -v apt-get >/dev/null || return 0
    scripts/llvm-version >/dev/null 2>&1 || as_root apt-get update -qq >&2
    local llvm
    llvm=$(scripts/llvm-version)
    echo "clang-$llvm clang-format-$llvm clang-tidy-$llvm libomp-$llvm-dev libclang-rt-$llvm-dev"
  }
  package_manager=apt-get
  is_installed() { dpkg-query -W -f '${Status}' "$1" 2>/dev/null | grep -q 'ok installed'; }
  fetch_packages() {
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@"
  }
fi

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

install_packages() {
  if ! command -v "$package_manager" >/dev/null; then
    command -v "${CXX:-c++}" >/dev/null && return
    echo "There is no $package_manager here. Install your system's equivalents of: $*" >&2
    exit 1
  fi
  local package missing=
  for package in "$@"; do
    is_installed "$package" || missing="$missing $package"
  done
  [ -n "$missing" ] || return 0
  echo "== installing$missing"
  # shellcheck disable=SC2086
  fetch_packages $missing
}

# conda_prefix FOLDER ARGUMENTS... fills the folder from conda-forge, once.
conda_prefix() {
  [ ! -e "$1/complete" ] || return 0
  command -v micromamba >/dev/null ||
    { echo "This needs micromamba, which is not installed." >&2; exit 1; }
  echo "== downloading into ${1#"$PWD"/}"
  micromamba create --yes --quiet --channel conda-forge --prefix "$@"
  touch "$1/complete"
}

# On Debian, unpacks a current Highway from its unstable suite, and names the folder in `highway`.
# Elsewhere that is empty, and CMake downloads one.
highway_source() {
  highway=
  grep -qsx ID=debian /etc/os-release || return 0
  highway=$PWD/build/highway-source
  [ ! -e "$highway/CMakeLists.txt" ] || return 0
  mkdir -p "$highway/lists/partial"
  # shellcheck disable=SC2016
  echo "deb-src $(apt-get indextargets --format '$(REPO_URI)' | grep -v security | sed -n 1p) sid main" >"$highway/sid.list"
  local apt=(apt-get -qq -o Dir::Etc::SourceList="$highway/sid.list" -o Dir::Etc::SourceParts=/dev/null
    -o Dir::State::Lists="$highway/lists" -o Dir::Cache="$highway" -o APT::Sandbox::User="$(id -un)")
  "${apt[@]}" update
  (cd "$highway" && "${apt[@]}" source --download-only highway && tar xf highway_*.orig.tar.* --strip-components 1)
}
