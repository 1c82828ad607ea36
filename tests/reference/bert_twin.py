"""BERT4NILM, GRU+BERT, Bi-GRU+BERT, their ablations and their loss in PyTorch, for one appliance."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F


class Norm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))

    def forward(self, x):
        deviation, mean = torch.std_mean(x, -1, keepdim=True)
        return self.weight * (x - mean) / (deviation + 1e-6) + self.bias


class Block(nn.Module):
    def __init__(self, width, rate):
        super().__init__()
        self.query_key_value, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.expand, self.contract = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.attention_norm, self.feed_forward_norm, self.drop = Norm(width), Norm(width), nn.Dropout(rate)

    def forward(self, x):
        query, key, value = self.query_key_value(x).unflatten(2, (3, 2, -1)).permute(2, 0, 3, 1, 4)
        heads = F.scaled_dot_product_attention(query, key, value, dropout_p=self.drop.p * self.training)
        x = self.attention_norm(x + self.drop(self.out(heads.transpose(1, 2).flatten(2))))
        x = self.feed_forward_norm(x + self.drop(self.contract(F.gelu(self.expand(x), approximate="tanh"))))
        return self.drop(x)


class Twin(nn.Module):
    def __init__(self, task):
        super().__init__()
        self.task, width, rate = task, task.width, task.dropout_percent / 100
        after_gru = width * (2 if task.recurrence == "bigru" else 1)
        if task.convolution:
            self.conv = nn.Conv1d(1, width, 5, padding=2, padding_mode="replicate")
        self.positions = nn.Parameter(0.02 * torch.randn(task.window // 2, width))
        self.norm, self.drop = Norm(width), nn.Dropout(rate)
        if task.recurrence != "none":
            self.gru = nn.GRU(width, width, batch_first=True, bidirectional=task.recurrence == "bigru")
        self.block1, self.block2 = (Block(width if task.recurrence_last else after_gru, rate) for _ in range(2))
        self.deconv = nn.ConvTranspose1d(after_gru, width, 4, 2, 1)
        self.hidden, self.out = nn.Linear(width, width // 2), nn.Linear(width // 2, 1)

    def standardise(self, window_w):
        scaling = self.task.scaling
        return (window_w.clamp(max=self.task.mains_cap_w) - scaling.aggregate_mean_w) / scaling.aggregate_std_w

    def forward(self, window):
        x = self.conv(window.unsqueeze(1)) if self.task.convolution else window.unsqueeze(1)
        x = self.drop(self.norm(F.lp_pool1d(x, 2, 2).transpose(1, 2) + self.positions))
        if hasattr(self, "gru") and not self.task.recurrence_last:
            x = self.gru(x)[0]
        x = self.block2(self.block1(x))
        if hasattr(self, "gru") and self.task.recurrence_last:
            x = self.gru(x)[0]
        return self.out(torch.tanh(self.hidden(self.deconv(x.transpose(1, 2)).transpose(1, 2))))[..., 0]

    def loss(self, window, true_w, on, chosen):
        """Equation 11 over the chosen positions of an already masked window."""
        scaling = self.task.scaling
        output, target = self(window), true_w / scaling.limit_w[0]
        predicted, true, on = output[chosen], target[chosen], on[chosen]
        predicted_on = (predicted * scaling.limit_w[0]).clamp(max=scaling.limit_w[0]) >= scaling.threshold_w[0]
        active = on | (on != predicted_on)
        l1 = F.l1_loss(predicted[active], true[active], reduction="sum")

        def divergence(p, t):
            return F.kl_div(F.log_softmax(p / 0.1, 0), F.softmax(t / 0.1, 0), reduction="sum")

        if self.task.loss_form == "code":
            kl, l1 = divergence(predicted, true) / len(true), l1 / window.numel()
        else:
            kl = torch.stack([divergence(p[c], t[c]) for p, t, c in zip(output, target, chosen, strict=True)]).mean()
            l1 = l1 / active.sum()
        margin = F.soft_margin_loss(2.0 * predicted_on - 1, 2.0 * on - 1)
        return kl + F.mse_loss(predicted, true) + margin + scaling.on_weight[0] * l1

    def fixed_shape_loss(self, window, true_w, on, chosen):
        """`loss` in the code's form, with masks in place of indexing, as a CUDA graph needs."""
        scaling = self.task.scaling
        predicted, true = self(window).float(), true_w / scaling.limit_w[0]
        predicted_on = predicted.clamp(max=1) * scaling.limit_w[0] >= scaling.threshold_w[0]
        log_predicted = F.log_softmax(torch.where(chosen, predicted / 0.1, -1e9).flatten(), 0)
        log_true = F.log_softmax(torch.where(chosen, true / 0.1, -1e9).flatten(), 0)
        kl = F.kl_div(log_predicted, log_true, reduction="sum", log_target=True)
        margin = F.softplus(torch.where(predicted_on == on, -1.0, 1.0))
        squared = (predicted - true) ** 2
        l1 = ((predicted - true).abs() * (chosen & (on | predicted_on))).mean()
        return (kl + ((squared + margin) * chosen).sum()) / chosen.sum() + scaling.on_weight[0] * l1


def mask(window):
    draw = torch.rand_like(window)
    return torch.where(draw < 0.2, -1.0, torch.where(draw < 0.225, torch.randn_like(window), window)), draw < 0.25


_GRU = {"input.kernel": "weight_ih", "input.bias": "bias_ih", "state_kernel": "weight_hh", "state_bias": "bias_hh"}


def as_torch(flat):
    """Flax's arrays by dotted name to PyTorch's names and layouts. Serves weights and gradients alike."""
    flat = {name: np.array(value) for name, value in flat.items()}
    for name in [name for name in flat if ".query." in name]:
        parts = [flat.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        flat[name.replace("query", "query_key_value")] = np.concatenate(parts, axis=-1)
    converted = {}
    for name, value in flat.items():
        name = name.removeprefix("embedding.").removeprefix("decoder.")
        if name.startswith("gru."):
            _, direction, part = name.split(".", 2)
            name, value = f"gru.{_GRU[part]}_l0" + "_reverse" * (direction == "backward"), value.T
        elif name == "deconv.kernel":
            value = value[::-1].transpose(1, 2, 0)
        elif name != "positions":
            value = value.T
        converted[name.replace("kernel", "weight").replace("scale", "weight")] = torch.tensor(value.copy())
    return converted
