/* What Windows tells, with no driver needed: what Device Manager shows. */
#include "diagnosis/probe/probe.h"
#include "runtime/base/text_windows.h"

#include <cfgmgr32.h>
#include <setupapi.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

enum { TEXT_LENGTH = 1024 };

typedef struct pci_device {
    HDEVINFO set;
    SP_DEVINFO_DATA entry;
} pci_device;

static bool read_property(pci_device *device, DWORD property, void *value, DWORD bytes) {
    return SetupDiGetDeviceRegistryPropertyW(device->set, &device->entry, property, NULL, value,
                                             bytes, NULL);
}

static bool read_text(pci_device *device, DWORD property, char text[3 * TEXT_LENGTH]) {
    wchar_t wide[TEXT_LENGTH] = L"";
    return read_property(device, property, wide, sizeof wide - sizeof *wide) &&
           tn_narrow(wide, text, 3 * TEXT_LENGTH) && *text;
}

/* The number after `label` in IDs such as PCI\VEN_10DE&DEV_1C8D&CC_0302; -1 if none has it. */
static long number_in_ids(pci_device *device, const wchar_t *label, int digits) {
    wchar_t ids[TEXT_LENGTH] = L"", number[8] = L"";
    if (!read_property(device, SPDRP_HARDWAREID, ids, sizeof ids - 2 * sizeof *ids))
        return -1;
    for (const wchar_t *id = ids; *id; id += wcslen(id) + 1) {
        const wchar_t *found = wcsstr(id, label);
        if (found)
            return wcstol(wcsncpy(number, found + wcslen(label), (size_t)digits), NULL, 16);
    }
    return -1;
}

static tn_gpu_facts *add_gpu(pci_device *device, tn_machine *machine) {
    DWORD bus, slot;
    if (!read_property(device, SPDRP_BUSNUMBER, &bus, sizeof bus) ||
        !read_property(device, SPDRP_ADDRESS, &slot, sizeof slot))
        return tn_probe_add_gpu(machine);
    char address[32];
    TN_SET_TEXT(address, "%lx:%lx:%lx.%lx", bus >> 8, bus & 0xFF, slot >> 16, slot & 0xFFFF);
    return tn_probe_gpu_at(machine, address);
}

static void visit_pci_device(pci_device *device, tn_machine *machine) {
    if (number_in_ids(device, L"&CC_", 2) != TN_PCI_DISPLAY_CLASS)
        return;
    long vendor = number_in_ids(device, L"VEN_", 4);
    tn_probe_other_graphics(machine, vendor);
    tn_gpu_facts *gpu = vendor == TN_PCI_NVIDIA ? add_gpu(device, machine) : NULL;
    if (!gpu)
        return;
    char text[3 * TEXT_LENGTH];
    gpu->pci_device = (int)(number_in_ids(device, L"&DEV_", 4) & 0xFFFF);
    TN_SET_TEXT(gpu->name, "NVIDIA GPU 10de:%04x", (unsigned)gpu->pci_device);
    if (read_text(device, SPDRP_SERVICE, text))
        TN_SET_TEXT(gpu->kernel_driver, "%s", _stricmp(text, "nvlddmkm") == 0 ? "nvidia" : text);
    /* Under any other driver it is just "3D Video Controller" or the like. */
    if (strcmp(gpu->kernel_driver, "nvidia") == 0 && read_text(device, SPDRP_DEVICEDESC, text))
        TN_SET_TEXT(gpu->name, "%s", text);
    ULONG status = 0, problem = 0;
    if (CM_Get_DevNode_Status(&status, &problem, device->entry.DevInst, 0) == CR_SUCCESS &&
        (status & DN_HAS_PROBLEM))
        gpu->device_problem = (int)problem;
}

static void read_cpu_name(tn_machine *machine) {
    wchar_t name[sizeof machine->cpu];
    DWORD bytes = sizeof name;
    if (RegGetValueW(HKEY_LOCAL_MACHINE, L"HARDWARE\\DESCRIPTION\\System\\CentralProcessor\\0",
                     L"ProcessorNameString", RRF_RT_REG_SZ, NULL, name, &bytes) != ERROR_SUCCESS)
        return;
    for (size_t end = wcslen(name); end > 0 && name[end - 1] == L' ';)
        name[--end] = L'\0';
    (void)tn_narrow(name + wcsspn(name, L" "), machine->cpu, sizeof machine->cpu);
}

void tn_probe_operating_system(tn_machine *machine) {
    TN_SET_TEXT(machine->os, "windows");
    read_cpu_name(machine);
    pci_device device = {SetupDiGetClassDevsW(NULL, L"PCI", NULL, DIGCF_ALLCLASSES | DIGCF_PRESENT),
                         {.cbSize = sizeof device.entry}};
    if (device.set == INVALID_HANDLE_VALUE)
        return;
    for (DWORD index = 0; SetupDiEnumDeviceInfo(device.set, index, &device.entry); index++)
        visit_pci_device(&device, machine);
    SetupDiDestroyDeviceInfoList(device.set);
}

void tn_probe_device_nodes(const tn_probe *probe) {
    (void)probe; /* Windows has none. */
}

/* Drivers before about 418 kept it beside nvidia-smi. */
tenon_status tn_probe_open_nvml(void **library) {
    const char *programs = tn_environment("ProgramFiles");
    tenon_status status = tn_library_open("nvml.dll", library);
    if (status == TENON_OK || !programs)
        return status;
    char path[TN_PATH_BYTES];
    TN_SET_TEXT(path, "%s\\NVIDIA Corporation\\NVSMI\\nvml.dll", programs);
    return tn_library_open(path, library);
}
