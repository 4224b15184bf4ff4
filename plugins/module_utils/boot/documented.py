"""The names of the arguments that Linux documents. It calls some of them unknown, and honours them all the same.

They are those with no dot in Documentation/admin-guide/kernel-parameters.txt, and in the boot options of x86-64.
"""

from __future__ import annotations

_NAMES = """
    accept_memory acpi acpi_apic_instance acpi_backlight acpi_enforce_resources acpi_force_32bit_fadt_addr
    acpi_force_table_verification acpi_irq_balance acpi_irq_isa acpi_irq_nobalance acpi_irq_pci acpi_mask_gpe
    acpi_no_auto_serialize acpi_no_memhotplug acpi_no_static_ssdt acpi_no_watchdog acpi_os_name acpi_osi acpi_pm_good
    acpi_rev_override acpi_rsdp acpi_sci acpi_skip_timer_override acpi_sleep acpi_use_timer_override
    acpica_no_return_repair add_efi_memmap agp align_va_addr alignment alloc_snapshot allow_mismatched_32bit_el0
    amd_dynamic_epp amd_iommu amd_iommu_dump amd_iommu_intr amd_prefcore amd_pstate apc apic apic_extnmi apicpmtimer apm
    apparmor arcrimi ataflop atarimouse audit audit_backlog_limit autoconf bau bdev_allow_write_mounted bert_disable
    bgrt_disable blkdevparts boot_delay bootconfig bulk_remove c101 ca_keys cachesize carrier_timeout cca
    ccw_timeout_log cfi cgroup_disable cgroup_favordynmods cgroup_no_v1 cgroup_v1_proc check_pages checkreqprot
    cio_ignore clk_ignore_unused clock clocksource cma cma_pernuma cmo_free_hint coherent_pool com20020 com90io com90xx
    con3215_drop condev conmode console console_msg_format consoleblank coredump_filter cpcihp_generic cpu_init_udelay
    crash_kexec_post_notifiers crashkernel cs89x0_dma cs89x0_media csdlock_debug dasd debug debug_boot_weak_hash
    debug_guardpage_minorder debug_locks_verbose debug_objects debug_pagealloc debugfs debugpat default_hugepagesz
    deferred_probe_timeout delayacct dfltcc dhash_entries dis_ucode_ldr disable disable_1tb_segments disable_ddw
    disable_ipv6 disable_mtrr_cleanup disable_mtrr_trim disable_radix disable_timer_pin_1 disable_tlbie disableapic
    dma_debug dma_debug_driver dma_debug_entries driver_async_probe dt_cpu_ftrs dump_apple_properties dyndbg
    early_ioremap_debug early_page_ext earlycon earlyprintk edac_report edd efi efi_no_storage_paranoia efivar_ssdt
    eisa_irq_edge ekgdboc elanfreq elfcorehdr enable_mtrr_cleanup enable_timer_pin_1 enforcing erst_disable ether evm
    fail_make_request fail_page_alloc fail_skb_realloc fail_usercopy failslab fb_tunnels floppy forcepae fred ftrace
    ftrace_boot_snapshot ftrace_dump_on_oops ftrace_filter ftrace_graph_filter ftrace_graph_max_depth
    ftrace_graph_notrace ftrace_notrace fw_devlink gamma gart_fix_e820 gather_data_sampling gbpages gcov_persist
    goldfish gpt hardened_usercopy hardlockup_all_cpu_backtrace hash_pointers hashdist hd hest_disable hibernate
    hibernate_compression_threads highmem highres hlt hostname hpet hpet_mmap hugepage_alloc_threads hugepages
    hugepagesz hugetlb_cma hugetlb_cma_only hugetlb_free_vmemmap hung_task_panic hv_nopvspin hvc_iucv hvc_iucv_allow
    hw_protection i2c_bus i2c_touchscreen_props i810 ia32_emulation icn idle ieee754 ignore_loglevel ignore_rlimit_data
    ihash_entries ima ima_appraise ima_appraise_tcb ima_canonical_fmt ima_hash ima_policy ima_tcb ima_template
    ima_template_fmt indirect_target_selection init init_on_alloc init_on_free init_pkru initcall_blacklist
    initcall_debug initramfs_async initramfs_options initrd initrdmem int_pln_enable integrity_audit intel_iommu
    intel_pstate intremap io7 io_delay iomem iommu ip ipcmni_extend irqaffinity irqfixup irqpoll isapnp isolcpus iucv
    ivrs_acpihid ivrs_hpet ivrs_ioapic js kasan_multi_shot keep_bootcon keepinitrd kernelcore kgdbdbgp kgdboc
    kgdboc_earlycon kgdbwait kho kho_scratch kmac kmemleak kprobe_event kpti kvm_cma_resv_ratio l1d_flush l1tf l2cr l3cr
    lapic lapic_timer_c2_ok liveupdate lockdown log_buf_len loglevel lp lpj lsm machtype max_loop maxcpus mce md mdacon
    mds mem mem_encrypt mem_sleep_default memblock memchunk memhp_default_state memmap memory_corruption_check
    memory_corruption_check_period memory_corruption_check_size memtest mfgptfix mga microcode mini2440 mitigations
    mminit_loglevel mmio_stale_data module_blacklist movable_node movablecore MTD_Partition MTD_Region mtdparts mtrr
    mtrr_chunk_size mtrr_gran_size mtrr_spare_reg_nr multitce n2 netdev nfsaddrs nfsroot nfsrootdebug nmi_debug
    nmi_watchdog no-kvmapf no-kvmclock no-scroll no-steal-acc no-vmw-sched-clock no387 no4lvl no5lvl no_console_suspend
    no_debug_objects no_entry_flush no_file_caps no_hash_pointers no_slb_preload no_timer_check no_uaccess_flush noalign
    noapic noapictimer noautogroup nocache nodsp noefi noexec32 nofpu nofsgsbase nofxsr nogbpages nohibernate nohlt
    nohpet nohugeiomap nohugevmalloc nohz nohz_full noinitrd nointremap noinvpcid noiotrap noirqdebug noisapnp nokaslr
    nolapic nolapic_timer nomce nomfgpt nomodeset nomodule nonmi_ipi nopat nopcid nopku nopti nopv nopvspin norandmaps
    noreplace-smp noresume nosgx nosmap nosmep nosmp nosmt nosoftlockup nospec_store_bypass_disable nospectre_bhb
    nospectre_v1 nospectre_v2 nosync notsc novmcoredd nowatchdog nowb nox2apic noxsave noxsaveopt noxsaves nr_cpus
    nr_uarts numa numa_balancing numa_cma numa_zonelist_order ohci1394_dma olpc_ec_timeout omap_mux oops page_owner
    page_poison panic panic_console_replay panic_force_cpu panic_on_taint panic_on_warn panic_print panic_sys_info
    parport parport_init_mode pause_on_oops pcbit pci pcie_aspm pcie_pme pcie_port_pm pcie_ports pcmv pd_ignore_unused
    pdcchassis percpu_alloc pirq plip pm_async pm_debug_messages pmtmr pmu_override pnp_reserve_dma pnp_reserve_io
    pnp_reserve_irq pnp_reserve_mem pnpacpi pnpbios ports possible_cpus powersave ppc_strict_facility_enable ppc_tm
    preempt print-fatal-signals profile prot_virt psi pti quiet r128 radix_hcall_invalidate raid ramdisk_size
    ramdisk_start randomize_kstack_offset ras rcu_nocb_poll rcu_nocbs rdinit rdrand rdt reboot reg_file_data_sampling
    regulator_ignore_unused relax_domain_level reserve reserve_mem reservetop reset_devices resume resume_offset
    resumedelay resumewait retain_initrd retbleed ring3mwait riscv_isa_fallback riscv_nousercfi ro rodata root rootdelay
    rootflags rootfstype rootwait rproc_mem rseq_debug rseq_slice_ext rt_group_sched rw S s390_iommu s390_iommu_aperture
    sa1100ir sched_proxy_exec sched_thermal_decay_shift sched_verbose schedstats sdw_mclk_divider security selinux
    serialnumber sev shapers show_lapic skew_tick slab_debug slab_max_order slab_merge slab_min_objects slab_min_order
    slab_nomerge slab_strict_numa slram smart2 smt softlockup_all_cpu_backtrace softlockup_panic spec_rstack_overflow
    spec_store_bypass_disable spectre_bhi spectre_v2 spectre_v2_user split_lock_detect srbds ssbd stack_depot_disable
    stack_depot_max_pools stack_guard_gap stacktrace stacktrace_filter sti sti_font stifb stress_hpt stress_slb
    strict_sas_size svm swiotlb switches sysrq_always_enabled tcpmhash_entries tdfx test_suspend thash_entries thp_anon
    thp_shmem threadirqs tlbi topology tp_printk tp_printk_stop_on_boot tpm_suspend_pcr trace_buf_size trace_clock
    trace_event trace_instance trace_options trace_trigger traceoff_after_boot traceoff_on_warning transparent_hugepage
    transparent_hugepage_shmem transparent_hugepage_tmpfs tsa tsc tsc_early_khz tsx tsx_async_abort udbg-immortal
    uhash_entries unaligned_scalar_speed unaligned_vector_speed unknown_nmi_panic unwind_debug user_debug vdso vdso32
    vga video vm_debug vmalloc vmcp_cma vmhalt vmpanic vmpoff vmscape vsyscall watchdog_thresh writecombine x2apic_phys
    xen_512gb_limit xen_console_io xen_emul_unplug xen_legacy_crash xen_mc_debug xen_msr_safe xen_no_vector_callback
    xen_nopv xen_scrub_pages xen_timer_slop xirc2ps_cs xive xmon
"""
NAMES = frozenset(_NAMES.split())
