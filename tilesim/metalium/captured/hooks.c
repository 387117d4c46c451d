// Loaded ahead of ttnn, so that these stand in for five functions of Metalium 0.81's library.
// ttnn then builds each program as usual, but compiles none of its kernels and launches nothing.

typedef struct { unsigned long x, y, chip; } Core;

void (*on_program)(void* program, void* device);
void (*on_write)(const void* data, unsigned size, unsigned long x, unsigned long y, unsigned long address);

#define REPLACE(symbol, declaration) declaration __asm__(symbol); declaration

REPLACE("_ZN2tt8tt_metal12GraphTracker13track_programEPNS0_7ProgramEPKNS0_7IDeviceE",
        void track_program(void* tracker, void* program, void* device)) {
    if (on_program) on_program(program, device);
}

REPLACE("_ZN2tt8tt_metal12GraphTracker12hook_programEPNS0_7ProgramE", _Bool is_kept_from_launching(void)) { return 1; }

REPLACE("_ZNK2tt7Cluster10write_coreEPKvjNS_8cxy_pairEmSt8optionalINS_3umd10IoOrderingEE",
        void write_core(void* cluster, const void* data, unsigned size, Core core, unsigned long address)) {
    if (on_write) on_write(data, size, core.x, core.y, address);
}

REPLACE("_ZNK2tt8tt_metal13JitBuildState5buildEPKNS0_16JitBuildSettingsESt4spanIKPKS1_Lm18446744073709551615EE",
        void build(void)) {}

REPLACE("_ZN2tt4llrt15get_risc_binaryERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEN6ll_api6memory7LoadingERKSt8functionIFvRSA_EE",
        void* binary(void)) {
    static unsigned long empty[32];
    return empty;
}
