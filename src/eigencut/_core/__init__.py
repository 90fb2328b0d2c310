"""Services that know no clustering: errors, progress, threads, kernels, memory and safe writing."""
