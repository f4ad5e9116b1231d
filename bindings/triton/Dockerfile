# Triton's image with weft's back end. From the checkout: docker build -f bindings/triton/Dockerfile -t triton-weft .
# Releases from 25.08 on have the CUDA 13 that weft needs.
ARG TRITON=nvcr.io/nvidia/tritonserver:25.10-py3

FROM ${TRITON} AS build
COPY . /weft
WORKDIR /weft
RUN make deps && cmake -B build -DWEFT_BUILD_TESTS=OFF && cmake --build build --parallel "$(nproc)" --target triton_weft

FROM ${TRITON}
RUN apt-get update \
 && apt-get install --yes --no-install-recommends libjansson4 libmsgpack-c2 libprotobuf-c1 \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /weft/build/triton/weft /opt/tritonserver/backends/weft
# Tuning results and compiled kernels outlive a container if this is a named volume.
ENV WEFT_CACHE_DIR=/var/cache/weft
CMD ["tritonserver", "--model-repository=/models"]
