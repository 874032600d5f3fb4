FROM python:3.14.8-slim-trixie AS build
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
RUN NUMBA_CACHE_DIR=/opt/priorly/kernels /opt/priorly/bin/priorly compile

FROM python:3.14.8-slim-trixie
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home priorly \
    && install --directory --owner priorly --mode 700 /secrets /var/cache/priorly
COPY --from=build /opt/priorly /opt/priorly
# On another kind of processor than the build's, the kernels are compiled again and stored beside these.
RUN chown --recursive priorly /opt/priorly/kernels
ENV PATH=/opt/priorly/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    PRIORLY_MODEL_CACHE=/var/cache/priorly \
    NUMBA_CACHE_DIR=/opt/priorly/kernels
USER 10001
WORKDIR /home/priorly
EXPOSE 8000
CMD ["priorly", "serve", "--host", "0.0.0.0"]
