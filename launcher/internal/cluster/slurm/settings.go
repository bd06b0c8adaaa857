package slurm

// This file says what becomes of every key of "scontrol show config" in Slurm 22.05, 24.11 and 26.05.
// The table in docs/site-settings.md is made from it.

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type treatment int

const (
	applied    treatment = iota // glaunch does for each step what Slurm would
	inherited                   // Slurm does it to the job or to the agents' step, in which the tasks run
	handedOver                  // some values send steps to the real srun
	irrelevant                  // it changes nothing that a task sees
)

// A setting is a group of keys that are treated alike.
type setting struct {
	treatment treatment
	keys      string // separated by blanks
	manual    string
	// For a handedOver setting, which has one key: whether only srun gives the right result, and why.
	needsSrun func(config) bool
	because   string
}

func settings() []setting {
	return slices.Concat(appliedSettings(), inheritedSettings(), handedOverSettings(), irrelevantSettings())
}

func appliedSettings() []setting {
	row := func(keys, manual string) setting { return setting{treatment: applied, keys: keys, manual: manual} }
	return []setting{
		row("SelectTypeParameters", "The order and packing of ranks: `CR_CORE_DEFAULT_DIST_BLOCK`, `CR_Pack_Nodes`, `CR_ONE_TASK_PER_CORE`"),
		row("TaskPlugin", "Without `task/affinity`, only `--cpu-bind` binds a task, and only `ConstrainCores` keeps it to its step's cores"),
		row("TaskPluginParam", "The default binding, `Autobind` and `Verbose`. `OOMKillStep` ends the one step and spares the agents"),
		row("SlurmdParameters GresTypes AllowSpecResourcesUsage CoreSpecPlugin", "Sockets, usable cores and GRES are read from Slurm's records of the job and its nodes"),
		row("DefMemPerCPU DefMemPerNode MaxMemPerCPU MaxMemPerNode JobDefaults", "They size the job, whose record is read"),
		row("SLURM_VERSION", "Before 22.05, every step is handed over. Under 22.05, `--gpus-per-task` hands GPUs out in rank order"),
		row("ConstrainCores", "A step's tasks are bound to its cores. A task that widens its own affinity can reach all the job's"),
		row("ConstrainDevices", "A step's GPUs are chosen by variables. Its tasks could open the job's other GPUs, but no other job's"),
		row("ConstrainRAMSpace AllowedRAMSpace MinRAMSpace", "A step that outgrows [its memory](many-nodes.md#memory) is ended"),
		row("JobAcctGatherParams", "`OverMemoryKill` has the same effect"),
		row("KillOnBadExit WaitTime", "The defaults of `-K` and `-W`"),
		row("KillWait", "The time between SIGTERM and SIGKILL"),
		row("SlurmdTimeout", "The default of `--node-timeout`"),
		row("JobFileAppend", "The default of `--open-mode`"),
		row("SrunProlog SrunEpilog", "The defaults of `--prolog` and `--epilog`"),
		row("TaskProlog TaskEpilog", "Run for each task, with its variables. Each agent costs one more run, or two if the prolog exports something"),
		row("PropagateResourceLimits PropagateResourceLimitsExcept", "Limits that do not propagate are the node's, unless `--propagate` names them"),
		row("PreemptMode", "Suspended tasks stand still, and that time does not count against `-t`"),
		row("TopologyPlugin", "From 26.05, a step's nodes and its blocks of ranks follow the leaf switches or blocks, unless `CR_NO_DIST_TOPO_BLOCK` is set. Other topologies hand steps over"),
		row("MpiParams", "`SLURM_STEP_RESV_PORTS` has some of the agents' ports. Steps get different ones if they hold different CPUs of the same first node"),
		row("MessageTimeout", "Twice this, as `slurm.conf` has it, is how long glaunch waits for the controller"),
		row("PrivateData", "`nodes` or `partitions` hands over the steps of a user from whom it hides them"),
		row("SlurmdSpoolDir", "Shows [the real srun's steps](from-srun.md#beside-the-real-srun), if users may list it"),
		row("MpiDefault", "`none`, `pmi2` and `pmix` are covered by [what glaunch offers](mpi.md). Any other hands over the steps that have no `--mpi`"),
	}
}

func inheritedSettings() []setting {
	row := func(keys, manual string) setting { return setting{treatment: inherited, keys: keys, manual: manual} }
	return []setting{
		row("PlugStackConfig", "Tasks get the variables and surroundings that SPANK plugins gave their node's agent; one more Slurm step shows whether they replace the caller's. A plugin's option hands the step over"),
		row("JobContainerType NamespaceType", "Tasks are in the job's namespaces, with its private `/tmp`"),
		row("Prolog Epilog PrologFlags PrEpPlugins PrEpParameters X11Parameters", "They prepare the job's nodes, and X11's variables reach the tasks"),
		row("ProctrackType UnkillableStepProgram UnkillableStepTimeout", "Slurm tracks, signals and cleans up the tasks as part of the agents' step"),
		row(`CgroupPlugin ConstrainSwapSpace AllowedSwapSpace MaxRAMPercent MaxSwapPercent MemorySwappiness
			ConstrainKmemSpace AllowedKmemSpace MaxKmemPercent MinKmemSpace`, "The job's cgroup holds all its steps together"),
		row("UsePam LaunchParameters GroupUpdateForce GroupUpdateTime", "The tasks' groups, PAM limits and user look-ups are the agent's"),
		row("CpuFreqDef GpuFreqDef", "Set once, for all the job's CPUs and GPUs"),
		row("ClusterName SLURM_CONF SlurmctldParameters", "Tasks get the variables that come of them"),
		row("SwitchParameters", "All steps share the network credentials of the agents' step. Once the nodes' VNIs differ, as after an agent was replaced, steps of several nodes are handed over"),
	}
}

func handedOverSettings() []setting {
	row := func(key, manual, because string, needsSrun func(config) bool) setting {
		return setting{handedOver, key, manual, needsSrun, because}
	}
	otherThan := func(key, manual, because string, known ...string) setting {
		return row(key, manual, because, func(c config) bool { return c[key] != "" && !c.has(key, known...) })
	}
	return []setting{
		row("CliFilterPlugins", "Any but `syslog`; `user_defaults` only for a user who has `~/.slurm/defaults`", "may change or refuse srun's options", filtersOptions),
		row("VSizeFactor", "Not 0", "limits each step's address space", func(c config) bool { return c.isOn("VSizeFactor") }),
		row("PropagatePrioProcess", "Not 0, and only for a caller whose nice value is below that of the job's first step", "gives tasks the caller's nice value", nil), // see Site.ReasonsToHandOver
		row("TopologyParam", "`SwitchAsNodeRank` or `BlockAsNodeRank`", "orders ranks by the network",
			func(c config) bool { return c.has("TopologyParam", "switchasnoderank", "blockasnoderank") }),
		row("PMIxEnv", "Set", "has Slurm's PMIx plugin set variables", func(c config) bool { return c["PMIxEnv"] != "" }),
		otherThan("SwitchType", "Any but `none`, `hpe_slingshot` and `nvidia_imex`, whose credentials tasks inherit", "sets up the network for each step",
			"none", "hpe_slingshot", "nvidia_imex"),
		otherThan("SelectType", "Any but `cons_tres`, `cons_res` and `linear`", "places steps by rules of its own", "cons_tres", "cons_res", "linear"),
		otherThan("LaunchType", "Any but `slurm`", "starts tasks in a way of its own", "slurm"),
	}
}

func filtersOptions(c config) bool {
	return slices.ContainsFunc(c.flags("CliFilterPlugins"), func(plugin string) bool {
		switch strings.TrimPrefix(plugin, "cli_filter/") {
		case "none", "syslog":
			return false
		case "user_defaults":
			_, err := os.Stat(filepath.Join(os.Getenv("HOME"), ".slurm", "defaults"))
			return err == nil
		}
		return true
	})
}

func irrelevantSettings() []setting {
	row := func(manual, keys string) setting { return setting{treatment: irrelevant, keys: keys, manual: manual} }
	return []setting{
		row("limits on Slurm's own steps (`MaxStepCount`, `MaxTasksPerNode`), which glaunch's do not count against", "MaxStepCount MaxTasksPerNode"),
		row("what only matters to options that hand a step over, such as `--bcast`, `--cpu-freq` and `--profile`",
			"BcastExclude BcastParameters CpuFreqGovernors AcctGatherProfileType CliFilterParameters"),
		row("the tuning of Slurm's PMIx plugin, in whose place glaunch has its own",
			`PMIxCliTmpDirBase PMIxCollFence PMIxDebug PMIxDirectConn PMIxDirectConnEarly PMIxDirectConnUCX PMIxDirectSameArch
			PMIxFenceBarrier PMIxNetDevicesUCX PMIxTimeout PMIxTlsUCX`),
		row("the admission, order, start and end of jobs",
			`BatchStartTimeout BurstBufferType CompleteWait DependencyParameters DisableRootJobs EnforcePartLimits EpilogSlurmctld EpilogTimeout
			FairShareDampeningFactor FederationParameters FirstJobId GetEnvTimeout InactiveLimit InteractiveStepOptions JobRequeue JobSubmitPlugins
			LicenseParameters Licenses MCSParameters MCSPlugin MailDomain MailProg MaxArraySize MaxBatchRequeue MaxJobCount MaxJobId MinJobAge
			NEXT_JOB_ID OverTimeLimit PreemptExemptTime PreemptParameters PreemptType PriorityCalcPeriod PriorityDecayHalfLife PriorityFavorSmall
			PriorityFlags PriorityMaxAge PriorityParameters PrioritySiteFactorParameters PrioritySiteFactorPlugin PriorityType
			PriorityUsageResetPeriod PriorityWeightAge PriorityWeightAssoc PriorityWeightFairShare PriorityWeightJobSize PriorityWeightPartition
			PriorityWeightQOS PriorityWeightTRES PrologEpilogTimeout PrologSlurmctld PrologTimeout RequeueExit RequeueExitHold ResvEpilog
			ResvOverRun ResvProlog SchedulerParameters SchedulerTimeSlice SchedulerType ScronParameters`),
		row("accounting and monitoring",
			`AccountingStorageBackupHost AccountingStorageEnforce AccountingStorageExternalHost AccountingStorageHost AccountingStorageParameters
			AccountingStoragePort AccountingStorageTRES AccountingStorageType AccountingStorageUser AccountingStoreFlags AcctGatherEnergyType
			AcctGatherFilesystemType AcctGatherInterconnectType AcctGatherNodeFreq ExtSensorsFreq ExtSensorsType JobAcctGatherFrequency
			JobAcctGatherType JobCompHost JobCompLoc JobCompParams JobCompPass JobCompPort JobCompType JobCompUser MaxDBDMsgs MetricsAuthUsers
			MetricsParameters MetricsType TrackWCKey`),
		row("the nodes' health and power",
			`HealthCheckInterval HealthCheckNodeState HealthCheckProgram HealthCheckTimeout MaxNodeCount NodeFeaturesPlugins PowerParameters
			PowerPlugin RebootProgram ResumeFailProgram ResumeProgram ResumeRate ResumeTimeout ReturnToService SuspendExcNodes SuspendExcParts
			SuspendExcStates SuspendProgram SuspendRate SuspendTime SuspendTimeout TmpFS`),
		row("how Slurm's programs reach and trust each other",
			`AuthAltParameters AuthAltTypes AuthInfo AuthType CertgenParameters CertgenType CertmgrParameters CertmgrType CommunicationParameters
			CredType DataParserParameters EioTimeout EpilogMsgTime HashPlugin HttpParserType JobCredentialPrivateKey JobCredentialPublicCertificate
			RoutePlugin SlurmctldAddr SlurmctldHost SlurmctldHttpAuthParameters SlurmctldPort SlurmctldTimeout
			SlurmdHttpAuthParameters SlurmdPort SrunPortRange TCPTimeout TLSParameters TLSType TreeWidth UrlParserType`),
		row("the daemons' own users, files, cgroups and logs",
			`BOOT_TIME CgroupAutomount CgroupJobIdPaths CgroupMountpoint CgroupSlice DebugFlags EnableControllers EnableExtraControllers HASH_VAL
			IgnoreSystemd IgnoreSystemdOnFailure LogTimeFormat MULTIPLE_SLURMD PluginDir ReconfigFlags SlurmSchedLogFile
			SlurmSchedLogLevel SlurmUser SlurmctldDebug SlurmctldLogFile SlurmctldPidFile SlurmctldPlugstack SlurmctldPrimaryOffProg
			SlurmctldPrimaryOnProg SlurmctldSyslogDebug SlurmdDebug SlurmdLogFile SlurmdPidFile SlurmdSyslogDebug SlurmdUser
			StateSaveLocation SystemdTimeout`),
	}
}

func reasonsToHandOver(c config) (reasons []string) {
	for _, s := range handedOverSettings() {
		if s.needsSrun != nil && s.needsSrun(c) {
			reasons = append(reasons, fmt.Sprintf("the site's %s (%s) %s", s.keys, c[s.keys], s.because))
		}
	}
	return reasons
}

func unknownKeys(c config) (unknown []string) {
	var known []string
	for _, s := range settings() {
		known = append(known, strings.Fields(s.keys)...)
	}
	for key := range c {
		if !slices.Contains(known, key) {
			unknown = append(unknown, key)
		}
	}
	slices.Sort(unknown)
	return unknown
}
