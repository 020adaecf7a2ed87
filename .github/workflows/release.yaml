# Pushing a tag such as v1.2.3 publishes the image, the chart, the packages and the krew manifest.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions: {}

jobs:
  version:
    runs-on: ubuntu-24.04
    permissions: {contents: read}
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v4
      - id: names
        name: Check that the tag, the program and the chart agree
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -F "VERSION $version " CMakeLists.txt
          grep -Fx "version: $version" charts/patroni-hush/Chart.yaml
          grep -Fx "appVersion: \"$version\"" charts/patroni-hush/Chart.yaml
          echo "version=$version" >> "$GITHUB_OUTPUT"
          echo "image=ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_OUTPUT"

  # Each architecture builds on its own kind of machine: emulation would take hours.
  build:
    needs: version
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions: {contents: read, packages: write}
    env:
      TAG: ${{ needs.version.outputs.image }}:${{ needs.version.outputs.version }}-${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with: {registry: ghcr.io, username: "${{ github.actor }}", password: "${{ github.token }}"}
      - name: Build the image, with its SBOM and provenance
        run: |
          docker buildx build --push --sbom=true --provenance=true --tag "$TAG" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker run --rm --read-only --user 12345 "$TAG" --version
      - name: Build the packages, and check that they hold the image's program
        run: |
          docker buildx build --target packages --output dist .
          docker cp "$(docker create "$TAG"):/usr/bin/patroni-hush" from-image
          tar -xzOf dist/*.tar.gz --wildcards '*/bin/patroni-hush' | cmp - from-image
      - uses: actions/upload-artifact@v4
        with: {name: "${{ matrix.arch }}", path: dist/}

  publish:
    needs: [version, build]
    runs-on: ubuntu-24.04
    permissions: {contents: write, packages: write, id-token: write}
    env:
      IMAGE: ${{ needs.version.outputs.image }}
      VERSION: ${{ needs.version.outputs.version }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {path: dist, pattern: "a*64", merge-multiple: true}
      - uses: docker/login-action@v3
        with: {registry: ghcr.io, username: "${{ github.actor }}", password: "${{ github.token }}"}
      - uses: sigstore/cosign-installer@v3
      - uses: azure/setup-helm@v4
      - name: Write the krew manifest, and install the plugin with it
        env: {GH_TOKEN: "${{ github.token }}", KREW_ROOT: "${{ runner.temp }}/krew"}
        run: |
          url=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME
          scripts/dist/krew.sh "$url" dist/*.tar.gz > dist/hush.yaml
          gh release download v0.4.5 --repo kubernetes-sigs/krew --pattern krew-linux_amd64.tar.gz --output - |
            tar -xz -C "$RUNNER_TEMP"
          "$RUNNER_TEMP/krew-linux_amd64" install --manifest dist/hush.yaml \
            --archive "dist/patroni-hush-$VERSION-linux-x86_64.tar.gz"
          "$KREW_ROOT/bin/kubectl-hush" version
      - name: Join the two images, and sign them
        run: |
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION"-{amd64,arm64}
          digest=$(docker buildx imagetools inspect "$IMAGE:$VERSION" --format '{{json .Manifest}}' | jq -r .digest)
          cosign sign --yes --recursive "$IMAGE@$digest"
      - name: Point the chart at the image, push it and sign it
        run: |
          yq --inplace '.image.registry = "ghcr.io" | .image.repository = (strenv(IMAGE) | sub("^ghcr.io/", ""))' \
            charts/patroni-hush/values.yaml
          helm package charts/patroni-hush --destination dist
          charts=${IMAGE%/*}/charts
          helm push "dist/patroni-hush-$VERSION.tgz" "oci://$charts" 2>&1 | tee pushed.txt
          cosign sign --yes "$charts/patroni-hush@$(grep -o 'sha256:[0-9a-f]*' pushed.txt)"
      - name: Create the release
        env: {GH_TOKEN: "${{ github.token }}"}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
