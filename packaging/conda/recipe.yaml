# For rattler-build. `make conda` sets the version.
package:
  name: fpwatch
  version: ${{ env.get("FPWATCH_VERSION") }}

source:
  path: ../..

build:
  # The loader finds the environment's CUPTI through the library's RPATH.
  script: |
    export CUDA_HOME="$(echo "$PREFIX"/targets/*-linux)"
    make -j"$CPU_COUNT" install BUILD=build PREFIX="$PREFIX" FETCHED= LAST_TOOLKIT=/usr/local/cuda WARNINGS= \
      CFLAGS="$CFLAGS -Ipackaging/conda"

requirements:
  build:
    - ${{ compiler("c") }}
    - sysroot_${{ target_platform }} 2.28.*
    - make
  host:
    - cuda-version 13.*
    - cuda-crt
    - cuda-cudart-dev
    - cuda-cupti-dev
    - cuda-driver-dev
    - cuda-nvtx-dev
    - elfutils
    - jansson
    - lz4-c
    - mpfr
    - xxhash
    - zstd
  run:
    - cuda-cupti >=12.5
    - cuda-nvdisasm
  # NVIDIA's libraries are loaded at run time, and may be those of CUDA 12.
  ignore_run_exports:
    from_package: [cuda-version, cuda-cudart-dev, cuda-cupti-dev, cuda-driver-dev, cuda-nvtx-dev, xxhash]

tests:
  - script:
      - fpwatch replay "$PREFIX/share/doc/fpwatch/examples/minimum.fpw" 2>&1 | grep 'reduction-identity'

about:
  summary: Finds the line behind a wrong number in an unmodified CUDA program
  license: MIT
  license_file: LICENSE
