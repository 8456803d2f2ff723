/* A stand-in for libnvidia-ml.so.1, so that the real pynvml binding can be tested without a GPU.
 *
 * It answers from the file STATE, whose lines are `<handle> <key> <value>`. Handle 0 is the system and
 * GPU n is n + 1. An absent key is "not supported". The value `!15` is that error, and `!hang` and
 * `!crash` do as they say. Each nvmlInit adds its process id to the file CALLERS.
 */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OK = 0, NOT_SUPPORTED = 3, NOT_FOUND = 6, VERSION_MISMATCH = 25 };

typedef uintptr_t Handle;
typedef struct { char legacy[16]; unsigned domain, bus, device, id, subsystem; char bus_id[32]; } Pci;
typedef struct { unsigned char cluster[16]; unsigned status, clique, state; } Fabric;
typedef struct { unsigned version; Fabric fabric; unsigned health; } FabricV2;

static char state[1 << 18], value[256];

static int look_up(Handle handle, const char *key) {
    char start[64];
    snprintf(start, sizeof start, "\n%lu %s ", (unsigned long)handle, key);
    const char *line = strstr(state, start);
    if (!line) return NOT_SUPPORTED;
    sscanf(line + strlen(start), "%255[^\n]", value);
    if (!strcmp(value, "!hang")) for (;;) pause();
    if (!strcmp(value, "!crash")) raise(SIGSEGV);
    return value[0] == '!' ? atoi(value + 1) : OK;
}

static const char *nth(const char *key, unsigned n) {
    static char numbered[32];
    snprintf(numbered, sizeof numbered, "%s%u", key, n);
    return numbered;
}

static int text(Handle handle, const char *key, char *out, unsigned size) {
    int error = look_up(handle, key);
    if (!error) snprintf(out, size, "%s", value);
    return error;
}

static int number(Handle handle, const char *key, unsigned *out) {
    int error = look_up(handle, key);
    if (!error) *out = atoi(value);
    return error;
}

static int mask(Handle handle, const char *key, unsigned words, uint64_t *out) {
    int error = look_up(handle, key);
    for (char *range = error ? NULL : strtok(value, ","); range; range = strtok(NULL, ",")) {
        unsigned first, last;
        if (sscanf(range, "%u-%u", &first, &last) < 2) last = first;
        for (unsigned bit = first; bit <= last && bit / 64 < words; bit++) out[bit / 64] |= 1ULL << bit % 64;
    }
    return error;
}

int nvmlInitWithFlags(unsigned flags) {
    FILE *file = fopen(STATE, "r");
    state[0] = '\n';
    state[1 + fread(state + 1, 1, sizeof state - 2, file)] = 0;
    fclose(file);
    file = fopen(CALLERS, "a");
    fprintf(file, "%d\n", getpid());
    fclose(file);
    return look_up(0, "init");
}

int nvmlShutdown(void) { return OK; }
const char *nvmlErrorString(int error) { return "an error of the stand-in"; }
int nvmlSystemGetDriverVersion(char *out, unsigned size) { return text(0, "driver", out, size); }
int nvmlDeviceGetCount_v2(unsigned *out) { return number(0, "count", out); }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle *out) {
    *out = index + 1;
    return look_up(*out, "pci");
}

int nvmlDeviceGetPciInfo_v3(Handle gpu, Pci *out) { return text(gpu, "pci", out->bus_id, sizeof out->bus_id); }
int nvmlDeviceGetUUID(Handle gpu, char *out, unsigned size) { return text(gpu, "uuid", out, size); }
int nvmlDeviceGetName(Handle gpu, char *out, unsigned size) { return text(gpu, "model", out, size); }
int nvmlDeviceGetMinorNumber(Handle gpu, unsigned *out) { return number(gpu, "minor", out); }

int nvmlDeviceGetMemoryInfo(Handle gpu, uint64_t *total) {
    unsigned mib = 0;
    int error = number(gpu, "mib", &mib);
    *total = (uint64_t)mib << 20;
    return error;
}

int nvmlDeviceGetCpuAffinityWithinScope(Handle gpu, unsigned words, uint64_t *out, unsigned scope) {
    return mask(gpu, "cpus", words, out);
}

int nvmlDeviceGetMemoryAffinity(Handle gpu, unsigned words, uint64_t *out, unsigned scope) {
    return mask(gpu, "nodes", words, out);
}

/* A link's value is `<remote type> <remote bus id>`. */
int nvmlDeviceGetNvLinkState(Handle gpu, unsigned link, unsigned *active) {
    *active = 1;
    return look_up(gpu, nth("link", link));
}

int nvmlDeviceGetNvLinkRemoteDeviceType(Handle gpu, unsigned link, unsigned *out) {
    return number(gpu, nth("link", link), out);
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(Handle gpu, unsigned link, Pci *out) {
    int error = look_up(gpu, nth("link", link));
    return error ? error : sscanf(value, "%*u %31s", out->bus_id) == 1 ? OK : NOT_SUPPORTED;
}

int nvmlDeviceGetMigMode(Handle gpu, unsigned *current, unsigned *pending) { return number(gpu, "mig", current); }
int nvmlDeviceGetGpuInstanceId(Handle mig, unsigned *out) { return number(mig, "instance", out); }

int nvmlDeviceGetMaxMigDeviceCount(Handle gpu, unsigned *out) {
    *out = 7;
    return OK;
}

int nvmlDeviceGetMigDeviceHandleByIndex(Handle gpu, unsigned slot, Handle *out) {
    *out = 100 * gpu + slot;
    return look_up(*out, "uuid") ? NOT_FOUND : OK;
}

/* The value is `<state> <status> <clique> <cluster UUID without dashes>`. */
int nvmlDeviceGetGpuFabricInfo(Handle gpu, Fabric *out) {
    char digits[33];
    int error = look_up(gpu, "fabric");
    if (error) return error;
    sscanf(value, "%u %u %u %32s", &out->state, &out->status, &out->clique, digits);
    for (int at = 0; at < 16; at++) sscanf(digits + 2 * at, "%2hhx", &out->cluster[at]);
    return OK;
}

/* Versions 2 and 3 begin alike. The system's `fabric_struct` is the newest that this driver knows. */
int nvmlDeviceGetGpuFabricInfoV(Handle gpu, FabricV2 *out) {
    unsigned newest = 3;
    number(0, "fabric_struct", &newest);
    return out->version >> 24 > newest ? VERSION_MISMATCH : nvmlDeviceGetGpuFabricInfo(gpu, &out->fabric);
}
