# From the repository's root: docker build -f deploy/Dockerfile -t moorlog .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY worker/moorlog worker/moorlog
COPY schema schema
COPY programs/release programs/release
ARG EXTRAS=all
RUN python -m venv /opt/moorlog \
    && /opt/moorlog/bin/pip install --no-cache-dir --constraint constraints.txt ".[$EXTRAS]"

FROM python:3.11-slim
# A new volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --create-home moorlog \
    && install -d -o moorlog -m 0700 /archive /home/moorlog/.cache
COPY --from=build /opt/moorlog /opt/moorlog
ENV PATH=/opt/moorlog/bin:$PATH
USER 10001
WORKDIR /home/moorlog
ENTRYPOINT ["moorlog"]
CMD ["--help"]
