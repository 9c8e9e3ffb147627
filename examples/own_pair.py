"""A torch encoder and decoder of your own, trained through a channel and compared with no export.

airglance compare features.npz --module examples/own_pair.py --scheme mine --link awgn
"""

import numpy as np
import torch
from torch import nn

from airglance.training.channels import Awgn
from airglance.training.pairs import register_pair

torch.manual_seed(0)
features = nn.functional.normalize(torch.tensor(np.load("features.npz")["train"]).float())
encoder, decoder = nn.Linear(features.shape[1], 128), nn.Linear(128, features.shape[1])

system = nn.Sequential(encoder, Awgn(snr_db=0), decoder)
optimiser = torch.optim.Adam(system.parameters(), 0.003)
for rows in torch.randint(len(features), (500, 128)):
    optimiser.zero_grad()
    nn.functional.mse_loss(system(features[rows]), features[rows]).backward()
    optimiser.step()

register_pair("mine", encoder, decoder, symbols=64)
