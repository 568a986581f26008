# Any image with Python 3.11 or later and its venv module.
ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /source
COPY requirements/build.txt requirements/runtime.txt ./
RUN python3 -m venv /opt/build && python3 -m venv --without-pip /opt/csr-approver \
    && /opt/build/bin/pip install --no-cache-dir --require-hashes --only-binary :all: -r build.txt \
    && /opt/build/bin/pip --python /opt/csr-approver/bin/python install \
        --no-cache-dir --require-hashes --only-binary :all: -r runtime.txt
COPY LICENSE README.md pyproject.toml setup.cfg ./
COPY approver approver
RUN /opt/build/bin/pip wheel --no-cache-dir --no-index --no-build-isolation --no-deps . \
    && /opt/build/bin/pip --python /opt/csr-approver/bin/python install --no-cache-dir --no-index --no-deps ./*.whl

FROM ${BASE_IMAGE}
COPY --from=build /opt/csr-approver /opt/csr-approver
# The second is the command that cluster-machine-approver's Deployment runs.
RUN ln -s /opt/csr-approver/bin/csr-approver /usr/bin/csr-approver \
    && ln -s /opt/csr-approver/bin/csr-approver /usr/bin/machine-approver
ENV HOME=/tmp
USER 65532:65532
ENTRYPOINT ["csr-approver"]
CMD ["run"]
