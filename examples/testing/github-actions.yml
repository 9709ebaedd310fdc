# Copy to .github/workflows/. It tests a kernel on the derived cases and 5,000 seeded ones, spread
# over four machines, and keeps the report and the files of any failure.
name: kernel
on: [push, pull_request]
permissions:
  contents: read

jobs:
  test:
    # Machines that have your device, your compiler and npuref installed.
    runs-on: self-hosted
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - run: cmake -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build
      - run: npuref cases deep_norm --dtype f32 --random 5000 > cases.jsonl
      - run: >-
          npuref test cases.jsonl --format bin --exec build/deep_norm_kernel
          --shard ${{ matrix.shard }}/4 --no-coverage --junit report.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: |
            report.xml
            npuref-failures/
