"""RAPC-Net and its loss in PyTorch."""

import math

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F


class ConvNorm(nn.Module):
    def __init__(self, inputs, outputs, taps, stride=1, dilation=1):
        super().__init__()
        self.conv = nn.Conv1d(inputs, outputs, taps, stride, dilation=dilation, bias=False)
        self.norm = nn.BatchNorm1d(outputs, eps=1e-3)

    def forward(self, x):
        (taps,), (stride,), (dilation,) = self.conv.kernel_size, self.conv.stride, self.conv.dilation
        missing = max((math.ceil(x.shape[-1] / stride) - 1) * stride + dilation * (taps - 1) + 1 - x.shape[-1], 0)
        x = F.pad(x, (0, 1)) if missing % 2 else x
        return self.norm(F.conv1d(x, self.conv.weight, None, stride, missing // 2, dilation))


class Residual(nn.Module):
    def __init__(self, inputs, outputs, taps):
        super().__init__()
        self.first = ConvNorm(inputs, outputs, taps, 2)
        self.second = ConvNorm(outputs, outputs, taps)
        self.shortcut = ConvNorm(inputs, outputs, 1, 2)

    def forward(self, x):
        return F.relu(self.second(F.relu(self.first(x))) + self.shortcut(x))


class StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clamp(min=0)

    @staticmethod
    def backward(ctx, gradient):
        return gradient


ACTIVATIONS = {"softplus": F.softplus, "abs": torch.abs, "straight-through": StraightThrough.apply}


class Branch(nn.Module):
    def __init__(self, hidden, outputs, activation):
        super().__init__()
        self.activation = ACTIVATIONS[activation]
        self.hidden, self.out = nn.Linear(256, hidden), nn.Linear(hidden, outputs)

    def forward(self, x):
        return self.activation(self.out(F.relu(self.hidden(x))))


class Twin(nn.Module):
    def __init__(self, task):
        super().__init__()
        self.scaling, self.loss_units = task.scaling, task.loss_units
        for name in ("std_w", "on_ratio", "threshold_w"):
            self.register_buffer(name, torch.tensor(getattr(task.scaling, name)), persistent=False)
        self.stem = ConvNorm(1, 32, 5, 2)
        self.block1, self.block2, self.block3 = Residual(32, 32, 7), Residual(32, 64, 5), Residual(64, 128, 3)
        self.dilated1, self.dilated2 = ConvNorm(128, 128, 3, dilation=2), ConvNorm(128, 128, 3, dilation=4)
        self.appliance_branch = Branch(256, len(task.scaling.appliances), task.output_activation)
        self.residual_branch = Branch(64, 1, task.output_activation)

    def forward(self, window_w):
        x = ((window_w - self.scaling.aggregate_mean_w) / self.scaling.aggregate_std_w).unsqueeze(1)
        x = self.block3(self.block2(self.block1(F.relu(self.stem(x)))))
        x = F.relu(self.dilated2(F.relu(self.dilated1(x))))
        h = torch.cat([x.mean(2), x.amax(2)], 1)
        appliance_w = self.appliance_branch(h) * self.std_w
        return appliance_w, self.residual_branch(h)[:, 0] * self.scaling.residual_std_w

    def loss(self, window_w, aggregate_w, true_w):
        """Equation 20 with the paper's final weights, for houses that meter every appliance."""
        predicted_w, residual_w = self(window_w)
        rho = self.on_ratio
        alpha = ((rho.max() / (rho + 1e-8)) ** 0.25).clamp(1, 3.5)
        beta = ((1 - rho) / (rho + 1e-8)).sqrt().clamp(1, 20)
        weights = alpha * (1 + beta * (true_w >= self.threshold_w))
        power_unit, residual_unit = (1, 1) if self.loss_units == "watts" else (self.std_w, self.scaling.residual_std_w)
        physical_unit = self.scaling.aggregate_std_w if self.loss_units == "standardised" else 1
        power = (weights * F.huber_loss(predicted_w / power_unit, true_w / power_unit, reduction="none")).mean()
        residual = F.huber_loss(residual_w / residual_unit, (aggregate_w - true_w.sum(1)).clamp(min=0) / residual_unit)
        aggregate = F.l1_loss(predicted_w.sum(1) + residual_w, aggregate_w) / physical_unit
        over = F.relu(predicted_w.sum(1) - aggregate_w).mean() / physical_unit
        return power + 0.2 * residual + 0.3 * aggregate + 0.1 * over


def as_torch(flat):
    """Flax's arrays by dotted name to PyTorch's names and layouts. Serves weights and gradients alike."""
    names = {"kernel": "weight", "scale": "weight", "bias": "bias", "mean": "running_mean", "var": "running_var"}
    return {
        f"{name.rpartition('.')[0]}.{names[name.rpartition('.')[2]]}": torch.tensor(np.array(value).T)
        for name, value in flat.items()
    }
