# Builds for the platform that it runs on; `docker buildx build --platform linux/amd64,linux/arm64` makes both.
ARG BASE=docker.io/library/debian:12-slim

FROM ${BASE} AS build
COPY scripts/packages.txt /tmp/
RUN apt-get update \
 && sed -n '/^# To build/,/^$/{/^#/d;p}' /tmp/packages.txt | xargs apt-get install -y --no-install-recommends
WORKDIR /src
COPY CMakeLists.txt LICENSE ./
COPY cmake cmake
COPY proto proto
COPY agent agent
RUN --mount=type=cache,target=/root/.cache/ccache \
    cmake -B build -G Ninja -DBUILD_TESTING=OFF \
 && cmake --build build --parallel "$(nproc)" \
 && cmake --install build --prefix /rootfs/usr --strip
COPY scripts/add-libraries.sh /tmp/
# The image has no kubectl, so it needs none of the plugin's names.
RUN rm /rootfs/usr/bin/kubectl* \
 && /tmp/add-libraries.sh /rootfs /rootfs/usr/bin/patroni-hush

# `--target packages --output dist` gives the .deb and the tarball.
FROM build AS cpack
RUN apt-get install -y --no-install-recommends dpkg-dev file \
 && cpack --config build/CPackConfig.cmake -B /dist \
 && rm -r /dist/_CPack_Packages

FROM scratch AS packages
COPY --from=cpack /dist /

FROM scratch
COPY --from=build /rootfs /
LABEL org.opencontainers.image.title="patroni-hush" \
      org.opencontainers.image.description="Stops Patroni from rewriting its pods every ten seconds" \
      org.opencontainers.image.licenses="Apache-2.0"
# Any other user will do as well: nothing in the image is private or written to.
USER 65532:65532
ENV PATH=/usr/bin
ENTRYPOINT ["/usr/bin/patroni-hush"]
