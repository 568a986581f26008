name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    # The lab takes some programs from Debian, and the kubelet tests make namespaces.
    container: {image: "python:3.11-bookworm", options: --privileged}
    strategy:
      fail-fast: false
      matrix:
        include:
          - {kubernetes: "1.34", command: .ci/run}
          - {kubernetes: "1.33", command: make e2e}
          - {kubernetes: "1.31", command: make e2e}
          # The others run on the image's Python. These are the oldest and the newest that the package takes.
          - {kubernetes: "1.34", python: "3.11", command: .ci/run}
          - {kubernetes: "1.34", python: "3.14", command: make e2e}
    env:
      LAB_KUBERNETES: ${{ matrix.kubernetes }}
      LAB_PYTHON: ${{ matrix.python }}
    steps:
      - uses: actions/checkout@v5
      - run: ${{ matrix.command }}

  release:
    if: startsWith(github.ref, 'refs/tags/')
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - run: sudo apt-get update && sudo apt-get install --yes buildah qemu-user-static
      # buildah and Helm both read Docker's logins.
      - run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
        env:
          TOKEN: ${{ github.token }}
      - run: make release TAG="$GITHUB_REF_NAME" REGISTRY="ghcr.io/${GITHUB_REPOSITORY,,}"
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file CHANGELOG.md dist/*
        env:
          GH_TOKEN: ${{ github.token }}
