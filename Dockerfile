FROM python:3.13.7-slim-trixie AS build
WORKDIR /src
RUN python -m venv /opt/priorly && /opt/priorly/bin/pip install --no-cache-dir pip==26.3.1

# The pinned dependencies come first, so that a change of the source does not install them again.
COPY pyproject.toml constraints.txt README.md ./
RUN mkdir migrations model service \
    && /opt/priorly/bin/pip install --no-cache-dir --constraint constraints.txt --only-deps '.[dask]'

COPY migrations migrations
COPY model model
COPY service service
RUN /opt/priorly/bin/pip install --no-cache-dir --no-deps .

FROM python:3.13.7-slim-trixie
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home priorly \
    && install --directory --owner priorly --mode 700 /secrets /var/cache/priorly
COPY --from=build /opt/priorly /opt/priorly
ENV PATH=/opt/priorly/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    PRIORLY_MODEL_CACHE=/var/cache/priorly \
    NUMBA_CACHE_DIR=/var/cache/priorly/numba
USER 10001
WORKDIR /home/priorly
EXPOSE 8000
CMD ["priorly", "serve", "--host", "0.0.0.0"]
