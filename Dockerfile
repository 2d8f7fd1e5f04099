FROM python:3.11-slim

# cuda takes the default PyTorch, which bundles CUDA. cpu takes the far smaller build without it,
# from the index that PyTorch's installation page gives for CPUs.
ARG DEVICE=cuda
ARG TORCH_CPU_INDEX

WORKDIR /src
COPY constraints.txt ./
RUN case "$DEVICE" in \
        cuda) ;; \
        cpu) pip install --no-cache-dir --constraint constraints.txt --no-deps \
                --index-url "${TORCH_CPU_INDEX:?give it with --build-arg}" torch torchvision ;; \
        *) echo "DEVICE must be cuda or cpu" >&2; exit 1 ;; \
    esac
COPY pyproject.toml README.md LICENSE ./
COPY annotations annotations
COPY flows flows
COPY src src
RUN pip install --no-cache-dir --constraint constraints.txt ".[cluster,eval,s3]"

RUN useradd --create-home --uid 1000 researcher \
    && install --directory --owner researcher /workspace /home/researcher/.cache /home/researcher/.prefect
USER researcher
ENV DO_NOT_TRACK=1 PREFECT_SERVER_ANALYTICS_ENABLED=false
# Prefect copies its pages into its own package by default, where this user may not write.
ENV PREFECT_UI_STATIC_DIRECTORY=/home/researcher/.prefect/ui
# Models, the spaCy pipeline and Label Studio's environment are fetched into this on first use.
VOLUME /home/researcher/.cache
WORKDIR /workspace
ENTRYPOINT ["visual-explica"]
