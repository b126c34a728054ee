#!/usr/bin/env bash
# Runs the CUDA tests, then times learnbench and pyKT on the GPU. It installs nothing, so it suits a
# node that has torch, PyG and pytest but no network. Run `tox -e gpu-bundle` before copying the
# clone to the node. The arguments go to benchmarks.speed.
set -u
cd "$(dirname "$0")/.."
export PYTHONPATH="$PWD:$PWD/build/gpu-node/site" PYTHONUNBUFFERED=1

python3 -m pytest -q -n auto --maxprocesses 8 -k cuda \
    tests/benchmark/kt/test_cuda.py tests/keyphrase/test_contract.py
test_status=$?
LEARNBENCH_HOME="$PWD/build/gpu-node/home" python3 -m benchmarks.speed --device cuda --library pyKT \
    --model dkt --model dkvmn --model skvmn --model sakt --model akt --model gkt "$@" || exit
exit $test_status
