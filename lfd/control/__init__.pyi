from .approach import lead_in as lead_in
from .interpolator import SetPoint as SetPoint
from .player import Player as Player
from .supervisor import Status as Status
