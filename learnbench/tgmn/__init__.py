"""The Temporal Graph Memory Network and its key pre-training."""

import warnings

# torch-geometric calls `torch.jit.script` on import, for layers that TGMN does not use.
warnings.filterwarnings("ignore", "`torch.jit.script` is not supported", FutureWarning)
