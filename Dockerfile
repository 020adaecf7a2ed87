# Builds for the platform that it runs on; `docker buildx build --platform linux/amd64,linux/arm64` makes both.
# After `make dist`, `--build-context files=build-amd64/image` takes that build and compiles nothing.
ARG BASE=docker.io/library/debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY scripts scripts
# The base image's own packages too, since its C library is linked in.
RUN apt-get update && apt-get upgrade --yes && scripts/install-packages.sh build libraries dist
COPY CMakeLists.txt LICENSE Makefile ./
COPY cmake cmake
COPY proto proto
COPY agent agent
RUN --mount=type=cache,target=/root/.cache/ccache make dist && mv build-*/image /image

# `--target packages --output dist` gives the tarball and the .deb.
FROM scratch AS packages
COPY --from=build /src/dist /

FROM scratch AS files
COPY --from=build /image /

FROM scratch
COPY --from=files / /
LABEL org.opencontainers.image.title="patroni-hush" \
      org.opencontainers.image.description="Stops Patroni from rewriting its pods every ten seconds" \
      org.opencontainers.image.licenses="Apache-2.0"
# Any other user will do as well: nothing in the image is private or written to.
USER 65532:65532
ENV PATH=/usr/bin
ENTRYPOINT ["/usr/bin/patroni-hush"]
