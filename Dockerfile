# Any Debian-like image with Python 3.13 or later and its venv module will do.
ARG BASE=python:3.15-slim

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY requirements.txt ./
RUN python3 -m venv /opt/poolcast && /opt/poolcast/bin/pip install -r requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY app app
RUN /opt/poolcast/bin/pip install --no-deps . \
    && /opt/poolcast/bin/poolcast warm

FROM ${BASE}
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp poolcast
COPY --from=build /opt/poolcast /opt/poolcast
# The built-in kernels are copied to NUMBA_CACHE_DIR, as numba reads only where it can write.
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
ENTRYPOINT ["poolcast"]
CMD ["serve"]
