"""From a PyTorch function to a C loop nest that has no division."""

import torch

import restride as rs


def partition_windows(x):
    """Pad an image, and cut it into Swin's windows of 7 by 7."""
    x = torch.nn.functional.pad(x, (0, 0, 0, 2, 0, 2))
    batch, height, width, channels = x.shape
    x = x.view(batch, height // 7, 7, width // 7, 7, channels)
    return x.permute(0, 1, 3, 2, 4, 5).reshape(-1, 49, channels)


reads = rs.trace(partition_windows, (rs.size("b", max=1024), 54, 54, 96), library="torch")
nest = rs.LoopNest.over({"src": reads, "dst": rs.IndexMap.identity(reads.shape)})
print(rs.emit(rs.simplify(nest.split()), "c", body="out[dst] = src_valid ? in[src] : 0;", index_bits=32))
