# One image for the head and for CPU and GPU workers: PyTorch brings its CUDA libraries and Triton.
# In the checkout's root: docker build -f clusters/Dockerfile -t IMAGE .
FROM rayproject/ray:2.61.0-py314-cpu

# Triton builds its launcher with a C compiler. The image's Python has its headers.
RUN sudo apt-get update -qq && sudo apt-get install -qq --no-install-recommends gcc libc6-dev

COPY pyproject.toml README.md requirements.lock /home/ray/rsmdist/
COPY rsmdist /home/ray/rsmdist/rsmdist
COPY sweeps /home/ray/rsmdist/sweeps

# An environment of its own keeps the locked versions apart from the image's.
RUN uv venv --allow-existing --python ~/anaconda3/bin/python ~/venv && \
    uv pip install --quiet --python ~/venv --constraint ~/rsmdist/requirements.lock \
    --no-cache --compile-bytecode "$HOME/rsmdist[cluster]" && \
    echo 'export PATH=$HOME/venv/bin:$PATH' >> ~/.bashrc
ENV PATH=/home/ray/venv/bin:$PATH RAY_USAGE_STATS_ENABLED=0
