# mini-swe-agent, and the Python that runs it, in /opt/sbx-agent/mini-swe-agent.
ARG BASE=debian:bookworm-20250520-slim
FROM ${BASE}

RUN apt-get update \
 && apt-get install --yes --no-install-recommends bzip2 ca-certificates curl \
 && rm -rf /var/lib/apt/lists/*

COPY . /tmp/recipe
WORKDIR /opt/sbx-agent/mini-swe-agent
# A sandbox's user cannot save bytecode here. The import saves it for the modules that a run loads.
RUN /tmp/recipe/runtimes/install.sh python "$PWD" \
 && bin/python -m pip install --quiet --no-cache-dir --no-compile --root-user-action ignore \
      --no-deps --only-binary :all: --require-hashes --requirement /tmp/recipe/requirements.txt \
 && rm -rf lib/libpython* lib/python3.??/site-packages/pip \
 && ln -s lib/python3.??/site-packages/minisweagent/config/mini.yaml . \
 && LITELLM_LOCAL_MODEL_COST_MAP=True bin/python -c \
      'import minisweagent.run.mini, minisweagent.models.litellm_model, openai.resources'
