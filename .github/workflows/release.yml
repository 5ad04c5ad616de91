# Builds the packages for every platform, and attaches them to a draft release. It publishes nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions: {}

concurrency: release

defaults:
  run:
    shell: bash

jobs:
  package:
    name: ${{ matrix.platform }}
    strategy:
      fail-fast: false
      matrix:
        # Linux builds in Debian 12, since a build on the runner would need its newer glibc.
        include:
          - { platform: linux-x86_64, runner: ubuntu-24.04, container: "rust:1.95-bookworm" }
          - { platform: linux-aarch64, runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm" }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: darwin-x86_64, runner: macos-15-intel }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
          cache: false
      - uses: actions/setup-node@v6
        with:
          node-version: 24
          package-manager-cache: false
      - name: Install Python's venv
        if: runner.os == 'Linux'
        run: apt-get update && apt-get install --yes --no-install-recommends python3-venv
      - name: Install Rust
        if: runner.os == 'macOS'
        run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: scripts/package
      - name: Try the archive
        run: packaging/smoke-test dist/resmon-*.tar.gz
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.platform }}
          path: dist
          if-no-files-found: error

  draft:
    needs: package
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          path: built
      # Each platform builds the TypeScript SDK under the same name. The last copy stays.
      - name: Join the packages and their checksums
        run: |
          mkdir release
          for platform in built/*; do
            (cd "$platform" && sha256sum --check --strict SHA256SUMS)
            cp "$platform"/resmon-* release
          done
          cd release
          sha256sum resmon-* >SHA256SUMS
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          archive=$(basename release/resmon-*-linux-x86_64.tar.gz -linux-x86_64.tar.gz)
          tag=v${archive#resmon-}
          if [[ $GITHUB_REF_TYPE == tag && $GITHUB_REF_NAME != "$tag" ]]; then
            echo "the tag is $GITHUB_REF_NAME, but the packages are $tag" >&2
            exit 1
          fi
          gh release create "$tag" release/* --draft --target "$GITHUB_SHA" --title "resmon $tag" \
            --notes "To verify and install these files, see docs/install.md."
