#!/bin/bash
# Runs every linter.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/.lab/ruff/bin:$PWD/.lab/actionlint/bin:$PWD/.lab/kubernetes/bin:$PATH

sources() {
  git ls-files -z --cached --others --exclude-standard "$@"
}

echo "clang-format"
sources '*.c' '*.cpp' '*.hpp' | xargs -0 clang-format-19 --dry-run --Werror

echo "ruff"
ruff check --quiet
ruff format --quiet --diff

echo "shellcheck"
git grep -lz --untracked -E '^#!/bin/(ba)?sh$' -- ':!*.py' ':!*.md' ':!*.cpp' | xargs -0 shellcheck

echo "actionlint"
actionlint

echo "helm lint"
helm lint --quiet --strict charts/patroni-hush

echo "clang-tidy"
# One compile command for each file, where the usual build has one for each folder. So each must also compile alone.
cmake -B build/lint -G Ninja -DCMAKE_UNITY_BUILD=OFF >/dev/null
cmake --build build/lint --target hush_member_status_proto hush_peer_proto >/dev/null
sources '*.c' | xargs -0 -I{} clang-tidy-22 --quiet {} -- -Wall -Werror
sources '*.cpp' ':!cmake' | xargs -0 -n 4 -P "$(nproc)" clang-tidy-22 -p build/lint --quiet \
  --extra-arg=-Wno-unknown-warning-option 2> >(grep -v -E 'warnings? generated|^\[[0-9]+/[0-9]+\] Processing' >&2)
