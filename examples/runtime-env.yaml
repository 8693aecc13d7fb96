# For nodes that have Ray 2.61 and nothing else. Each node installs all this when it first gets
# work, so an image built from the Dockerfile starts far sooner. From the root of a clone, with the
# cluster's token in RAY_AUTH_TOKEN:
#   ray job submit --runtime-env examples/runtime-env.yaml --working-dir . -- \
#       python -m chainforest run demo --out s3://my-bucket/demo
config:
  # Ray allows 600, in which torch with CUDA may not install. The job itself must start within 900,
  # unless the head has a larger RAY_JOB_START_TIMEOUT_SECONDS.
  setup_timeout_seconds: 1800
pip:
  - babel>=2.12,<3
  - charset-normalizer>=3.4,<4
  - cloudpickle>=3.1.2
  - defusedxml>=0.7
  - filelock>=3.13
  - fonttools>=4.50
  - jinja2>=3.1
  - lightgbm>=4.6,<5
  - markupsafe>=2.1
  - matplotlib>=3.9
  - networkx>=3.2
  - numpy>=2.0.1,<3
  - openpyxl>=3.1,<4
  - optuna>=5.1,<6
  - packaging>=24
  - pandas>=3.0,<4
  - pgmpy>=1.1.2,<1.2
  - pooch>=1.8
  - psutil>=6
  - pyarrow>=21
  - pydantic>=2.9,<3
  - ray[default,tune]>=2.61,<2.62
  - regex>=2024.4.16
  - requests>=2.31
  - rich>=13
  - scikit-learn>=1.9,<2
  - scipy>=1.15
  - skops>=0.13
  - statsmodels>=0.14.6
  - threadpoolctl>=3.5
  - torch>=2.11,<3
  - tqdm>=4.66
  - typer>=0.16
env_vars:
  AWS_DEFAULT_REGION: us-east-1
