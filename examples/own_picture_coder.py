"""Your own picture encoder and decoder, beside AV1 with LDPC and at capacity.

python examples/own_picture_coder.py PHOTOS REPORT [SNRS]

This one is linear: the lowest frequencies of the whole picture's DCT go as analog symbols.
"""

import sys

import numpy as np
from scipy.fft import dctn, idctn

from airglance.offload.senders.symbols import Own
from airglance.study.offloading.run import offload

SYMBOLS_A_PIXEL = 0.25
# The first real number is a known one, from which the decoder undoes the scaling to unit power.
PILOT = 100.0


class Linear:
    def encode(self, picture):
        self.shape = picture.shape
        return np.append(
            PILOT, (dctn(picture - 0.5, norm="ortho") / self.sizes()).flat[self.kept()]
        )

    def decode(self, heard):
        spectrum = np.zeros(self.shape)
        spectrum.flat[self.kept()] = heard[1:] * PILOT / heard[0]
        return idctn(spectrum * self.sizes(), norm="ortho") + 0.5

    def sizes(self):
        """The root of how large each coefficient is in a usual photo, which shares power best."""
        _, colour, row, column = np.indices(self.shape)
        return (np.where(colour, 0.2, 1) / (1 + np.hypot(row, column)) ** 1.3) ** 0.5

    def kept(self):
        symbols = round(SYMBOLS_A_PIXEL * self.shape[2] * self.shape[3])
        return np.argsort(-self.sizes(), axis=None, kind="stable")[: 2 * symbols - 1]


photos, report, snrs = [*sys.argv[1:], "0:20:5"][:3]
coder = Linear()
own = Own(encoder=coder.encode, decoder=coder.decode, label="linear")
settings = {"link": "awgn", "snr_db": snrs, "symbols_a_pixel": SYMBOLS_A_PIXEL, "task": "none"}
for row in offload(photos, report, send=own, **settings).rows:
    print(f"{row['sender']} at {row['snr_db']:g} dB: {row['psnr_db']:.1f} dB")
