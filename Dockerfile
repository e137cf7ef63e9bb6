# Any Debian-like image with Python 3.11 or later and its venv module will do.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY requirements.txt ./
RUN python3 -m venv /opt/poolcast && /opt/poolcast/bin/pip install -r requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY app app
RUN /opt/poolcast/bin/pip install --no-deps . \
    && NUMBA_CACHE_DIR=/opt/poolcast/kernels /opt/poolcast/bin/poolcast warm

# numba reads its cache only from a folder that it can write to, so each container starts by
# copying the kernels to one. On a CPU unlike the builder's, numba compiles its own beside them.
# hadolint ignore=SC2016
RUN printf '%s\n' \
    '#!/bin/sh' \
    'test -e "${NUMBA_CACHE_DIR}" || cp -R /opt/poolcast/kernels "${NUMBA_CACHE_DIR}" ||' \
    '    echo "The kernels will be compiled again. Mount a writable /tmp to avoid that." >&2' \
    'exec poolcast "$@"' > /opt/poolcast/bin/start \
    && chmod 755 /opt/poolcast/bin/start

FROM ${BASE}
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp poolcast
COPY --from=build /opt/poolcast /opt/poolcast
ENV PATH=/opt/poolcast/bin:${PATH} \
    NUMBA_CACHE_DIR=/tmp/kernels \
    MPLCONFIGDIR=/tmp/matplotlib \
    POOLCAST_HOST=0.0.0.0 \
    POOLCAST_PORT=8000
USER 10001:10001
WORKDIR /data
EXPOSE 8000

# The start period allows for compiling. http.client, unlike urllib, ignores proxy variables.
HEALTHCHECK --interval=10s --timeout=5s --start-period=300s CMD ["python3", "-c", \
    "import http.client, os; p = os.environ['POOLCAST_PORT']; c = http.client.HTTPConnection('127.0.0.1', int(p) if p.isdigit() else 8000); c.request('GET', '/ready'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["/opt/poolcast/bin/start"]
CMD ["serve"]
