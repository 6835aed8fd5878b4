"""Calls the part of PyTorch that is named on ordinary inputs: linalg, fft, special or distributions."""

import sys

import torch  # type: ignore[import-not-found]

torch.manual_seed(0)
square, unit = torch.randn(48, 48).cuda(), (0.05 + 0.9 * torch.rand(2048)).cuda()
definite = square @ square.T + 48 * torch.eye(48).cuda()
part = sys.argv[1]
results = []
if part == "linalg":
    for name in ["cholesky", "eigh", "eigvalsh", "inv", "slogdet", "cond"]:
        results.append(getattr(torch.linalg, name)(definite))
    for name in ["qr", "svd", "svdvals", "lu", "pinv", "matrix_exp", "matrix_rank", "matrix_norm", "vector_norm"]:
        results.append(getattr(torch.linalg, name)(square))
    results += [torch.linalg.solve(definite, square), torch.linalg.lstsq(definite, square).solution]
elif part == "fft":
    for name in ["fft", "ifft", "rfft", "irfft", "hfft", "fft2", "rfft2", "fftn", "fftshift"]:
        results += [getattr(torch.fft, name)(values) for values in (square, square[:, :37].double())]
elif part == "special":
    names = (
        "entr erf erfc erfcx erfinv expit exp2 expm1 digamma gammaln i0 i0e i1 i1e log1p log_ndtr logit ndtr ndtri sinc"
    )
    results = [getattr(torch.special, name)(unit) for name in [*names.split(), "bessel_j0", "bessel_y1", "airy_ai"]]
    results += [getattr(torch.special, name)(unit, unit + 1) for name in ["xlogy", "xlog1py", "gammainc", "gammaincc"]]
    results += [getattr(torch.special, name)(square, 1) for name in ["softmax", "log_softmax", "logsumexp"]]
else:
    kinds = torch.distributions
    laws = [kind(unit, unit + 1) for kind in (kinds.Normal, kinds.LogNormal, kinds.Laplace, kinds.Cauchy, kinds.Gumbel)]
    laws += [
        kind(unit + 1, unit + 2) for kind in (kinds.Gamma, kinds.Beta, kinds.Uniform, kinds.StudentT, kinds.Weibull)
    ]
    laws += [
        kind(unit) for kind in (kinds.Bernoulli, kinds.Categorical, kinds.Exponential, kinds.Poisson, kinds.Geometric)
    ]
    laws += [kinds.Dirichlet(unit[:16] + 1), kinds.Binomial(20, unit), kinds.MultivariateNormal(square[0], definite)]
    results = [law.log_prob(law.sample()) for law in laws]
    results.append(kinds.kl_divergence(laws[0], kinds.Normal(0 * unit, 1)))
for result in results:
    for tensor in result if isinstance(result, tuple) else [result]:
        assert tensor.cpu().isfinite().all()
