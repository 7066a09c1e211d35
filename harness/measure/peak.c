/* Peak rates: measured on a CPU by peak_cpu.c, and derived here for a GPU. */
#include "measure/peak.h"

#include <math.h>
#include <string.h>

#include "measure/peak_cpu.h"

#ifdef HONE_WITH_CUDA
#include <cuda_runtime_api.h>

/* FLOPs that one SM does in a clock: float64 and float32 on its cores, the others on its tensor
 * cores with dense operands and float32 sums. They are NVIDIA's rated peaks over SMs and clock. */
typedef struct {
    int capability;
    double f64, f32, tf32, half;
} SmRates;

static const SmRates sm_rates[] = {
    {80, 64, 128, 1024, 2048},  {86, 4, 256, 512, 1024},     {89, 4, 256, 512, 1024},
    {90, 128, 256, 2048, 4096}, {100, 128, 256, 4096, 8192}, {120, 4, 256, 512, 1024},
};

/* NaN without a device, which carries through to the result. */
static double attribute(enum cudaDeviceAttr which)
{
    int device, value;
    if (cudaGetDevice(&device) != cudaSuccess || cudaDeviceGetAttribute(&value, which, device) != cudaSuccess)
        return NAN;
    return value > 0 || which == cudaDevAttrComputeCapabilityMinor ? (double)value : NAN;
}

static double sm_flops(const SmRates *rates, const char *name, hone_dtype precision, bool tf32)
{
    double tensor_share = strstr(name, "GeForce") ? 0.5 : 1; /* these sum in float32 at half rate */
    if (precision == HONE_F16 || precision == HONE_BF16)
        return rates->half * tensor_share;
    if (precision == HONE_F64)
        return rates->f64;
    return tf32 ? rates->tf32 * tensor_share : rates->f32;
}

static double gpu_flops(const char *name, hone_dtype precision, bool tf32)
{
    double capability =
        10 * attribute(cudaDevAttrComputeCapabilityMajor) + attribute(cudaDevAttrComputeCapabilityMinor);
    double sm_clocks = attribute(cudaDevAttrMultiProcessorCount) * attribute(cudaDevAttrClockRate) * 1e3;
    for (size_t i = 0; i < sizeof sm_rates / sizeof *sm_rates; i++)
        if (sm_rates[i].capability == capability)
            return sm_clocks * sm_flops(&sm_rates[i], name, precision, tf32);
    return NAN;
}

static double gpu_bandwidth(void)
{
    double transfers = 2 * attribute(cudaDevAttrMemoryClockRate) * 1e3; /* on both edges of the clock */
    return transfers * attribute(cudaDevAttrGlobalMemoryBusWidth) / 8;
}
#endif

double peak_flops(hone_target *target, hone_dtype precision, __attribute__((unused)) bool tf32)
{
    const hone_target_info *info = hone_target_describe(target);
#ifdef HONE_WITH_CUDA
    if (info->device == HONE_CUDA)
        return gpu_flops(info->name, precision, tf32);
#endif
    return info->device == HONE_CPU ? peak_cpu_flops(target, precision) : NAN;
}

double peak_bandwidth(hone_target *target)
{
    hone_device device = hone_target_describe(target)->device;
#ifdef HONE_WITH_CUDA
    if (device == HONE_CUDA)
        return gpu_bandwidth();
#endif
    return device == HONE_CPU ? peak_cpu_bandwidth(target) : NAN;
}
