# Read by type checkers, and at run time by `lazy_loader`, which accepts only relative imports.
from .codec import EGGCodec as EGGCodec
from .codec import Encoding as Encoding
from .losses import Discriminator as Discriminator
from .losses import DiscriminatorLoss as DiscriminatorLoss
from .losses import GeneratorLoss as GeneratorLoss
from .losses import MelLoss as MelLoss
from .losses import TimeLoss as TimeLoss
