"""ResNet-18 and its training step in PyTorch, with torchvision's names for the weights."""

import itertools

import torch
from torch import nn
from torch.nn import functional


def convolution(inputs, outputs, size, stride):
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)


class Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        halves = inputs != outputs
        self.conv1, self.bn1 = convolution(inputs, outputs, 3, 1 + halves)
        self.conv2, self.bn2 = convolution(outputs, outputs, 3, 1)
        self.downsample = nn.Sequential(*convolution(inputs, outputs, 1, 2) if halves else ())

    def forward(self, maps):
        inner = self.bn1(self.conv1(maps)).relu_()
        return self.bn2(self.conv2(inner)).add_(self.downsample(maps)).relu_()


class ResNet(nn.Module):
    def __init__(self, width, outputs):
        super().__init__()
        widths = [round(64 * width) * factor for factor in (1, 1, 2, 4, 8)]
        self.conv1, self.bn1 = convolution(3, widths[0], 7, 2)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(Block(before, after), Block(after, after))
            for before, after in itertools.pairwise(widths)
        )
        self.fc = nn.Linear(widths[-1], outputs)

    def forward(self, images):
        maps = functional.max_pool2d(self.bn1(self.conv1(images)).relu_(), 3, 2, 1)
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(maps)))).mean((2, 3)))


def make_epoch(images, labels, width, batch_size, *, bfloat16, compiled):
    """Trains on uint8 images that are on the device: channels last, fused Adam, no augmentation."""
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high" if torch.cuda.is_available() else "highest")
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    images, labels = (
        torch.tensor(images, device=device),
        torch.tensor(labels, device=device).float(),
    )
    network = ResNet(width, 1).to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(network.parameters(), weight_decay=1e-4, fused=True)

    def loss_of(pixels, targets):
        with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
            logits = network((pixels.permute(0, 3, 1, 2) - 114.0) / 58.0)
        return functional.binary_cross_entropy_with_logits(logits[:, 0].float(), targets)

    if compiled:
        torch.compiler.reset()  # Or it would stop compiling after a few shapes.
        loss_of = torch.compile(loss_of, dynamic=False)

    def epoch():
        for rows in torch.randperm(len(labels), device=device).split(batch_size):
            optimizer.zero_grad()
            (loss := loss_of(images[rows], labels[rows])).backward()
            optimizer.step()
        return loss.item()

    return epoch
