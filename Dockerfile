# See docs/installing.md for usage. The slim image lacks the compiler for gensim.
FROM python:3.14-bookworm

# The default torch build includes CUDA and also runs on a CPU. TORCH_INDEX selects a smaller build.
ARG TORCH_INDEX=""
ARG EXTRAS="pke"

WORKDIR /opt/learnbench
COPY constraints.txt ./
RUN pip install --no-cache-dir --no-deps -c constraints.txt ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch
COPY . ./
RUN pip install --no-cache-dir -c constraints.txt --build-constraint constraints.txt ".[$EXTRAS]" \
    && python install_tagger.py \
    && python install_gensim.py \
    && useradd --uid 1000 --home-dir /data learnbench \
    && install -d -o learnbench -g learnbench /data

# Results, datasets, graphs and pretrained models all go in the volume.
# torch reads USER when the container's user id has no entry in /etc/passwd.
ENV HOME=/data LEARNBENCH_HOME=/data/learnbench USER=learnbench PYTHONHASHSEED=0
USER 1000
WORKDIR /data
VOLUME /data
EXPOSE 8501
ENTRYPOINT ["learnbench"]
CMD ["leaderboard", "--address", "0.0.0.0"]
