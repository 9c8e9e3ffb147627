"""The transmitter against reference vectors."""

import json
from itertools import product

import numpy as np
import pytest
from support import shared

from airglance.links.nr import crc, ldpc
from airglance.links.nr.grid import Dmrs, Grid, codebook, precoded
from airglance.links.nr.mcs import Mcs, block_bits, mcs_table
from airglance.links.nr.modulation import modulate
from airglance.links.nr.transport import Transport


def vectors(pattern, count):
    paths = sorted(shared("data/nr-vectors").glob(pattern))
    assert len(paths) == count
    return [(path, np.load(path)) for path in paths]


def test_crcs():
    for path, vector in vectors("crc/*.npz", 6):
        data = np.packbits(np.pad(vector["bits"], (6, 0))).tobytes()
        assert crc.parity(path.stem[3:], data) == int("".join(map(str, vector["parity"])), 2)


@pytest.mark.parametrize(("name", "check"), [("24A", 0xCDE703), ("24B", 0x23EF52), ("16", 0x31C3)])
def test_crcs_give_the_catalogued_check_values(name, check):
    assert crc.parity(name, b"123456789") == check


def test_ldpc_codewords_and_generator_matrices():
    for _, vector in vectors("ldpc/*.npz", 28):
        k, n = int(vector["k"]), int(vector["n"])
        code = ldpc.code_for(ldpc.base_graph(k, k / n), k, k)
        generator = np.zeros((k, n), np.uint8)
        generator[vector["rows"], vector["cols"]] = 1
        fillers = range(k, code.info_columns * code.lifting)
        bits = np.concatenate([vector["u"], np.eye(k, dtype=np.uint8)])
        words = ldpc.encode(code, bits, n + 2 * code.lifting + len(fillers))
        sent = np.delete(words, fillers, axis=1)[:, 2 * code.lifting :][:, :n]
        assert np.array_equal(sent[:4], vector["c"])
        assert np.array_equal(sent[4:], generator)


def test_transport_blocks():
    for _, vector in vectors("tb/*.npz", 8):
        data, expected = np.packbits(vector["u_ref"]).tobytes(), vector["c_ref"][0]
        mcs = Mcs(int(vector["num_bits_per_symbol"]), float(vector["coderate"]))
        seed = int(vector["n_rnti"]) * 2**15 + int(vector["n_id"])
        layers, symbols = int(vector["num_layers"]), len(expected) // mcs.order
        planes = Transport(len(data), mcs, symbols, layers, seed).encode(data)
        assert np.array_equal(planes.T.ravel(), expected)


def test_pusch_grids():
    for path, vector in vectors("pusch/*.npz", 83):
        settings = json.loads(path.with_suffix(".json").read_text())
        carrier, pusch = settings["carrier"], settings["pusch"]
        given, prb, layers = pusch["dmrs"], pusch["n_size_bwp"], pusch["num_layers"]
        names = "config_type length additional_position num_cdm_groups_without_data n_id n_scid"
        grid = Grid(prb, given["dmrs_port_set"], Dmrs(*(given[name] for name in names.split())))
        mcs = mcs_table(pusch["tb"]["mcs_table"])[pusch["tb"]["mcs_index"]]
        assert block_bits(mcs, prb, len(grid.data_places) // prb, layers) == len(vector["bits"])
        data, seed = np.packbits(vector["bits"]).tobytes(), pusch["n_rnti"] * 2**15
        transport = Transport(
            len(data), mcs, grid.data_symbols, layers, seed + carrier["n_cell_id"]
        )
        sent = grid.fill(modulate(transport.encode(data)), carrier["slot_number"])
        if pusch["precoding"] == "codebook":
            sent = precoded(sent, codebook(layers, pusch["num_antenna_ports"])[pusch["tpmi"]])
        assert np.allclose(sent.T.squeeze(), vector["grid"], atol=1e-6), path.name


def test_pilots():
    for (_, vector), prb in zip(vectors("dmrs/reference*.npz", 2), (1, 4), strict=True):
        columns = []
        for _, slot, port in product(range(6), (0, 1, 5, 9), (0, 3, 4, 9, 11)):
            rows = Grid(prb, [port], Dmrs(2, 2, 1, 3, identity=4)).pilots(slot)
            columns.append(rows[rows != 0] / 3**0.5)
        assert np.allclose(np.transpose(columns), vector["pilots"], atol=1e-6)


def test_every_precoder():
    for path, vector in vectors("dmrs/pusch*.npz", 6):
        layers, ports = (int(word) for word in path.stem.split("_") if word.isdigit())
        grid = Grid(1, range(layers), Dmrs(2, 2, 0, 3, identity=8))
        pilots = grid.fill(np.zeros(grid.data_symbols, np.complex64), 1) / 3**0.5
        sent = [precoded(pilots, matrix).transpose(0, 2, 1) for matrix in codebook(layers, ports)]
        assert np.allclose(sent, vector["grids"], atol=1e-6)


@pytest.mark.parametrize(
    ("index", "bits"), [(2, 2856), (16, 19_464), (20, 25_104)], ids=["A3-9", "A4-9", "A5-9"]
)
def test_block_sizes_are_those_of_the_fixed_reference_channels(index, bits):
    assert block_bits(mcs_table(1)[index], 52, 144, 1) == bits
