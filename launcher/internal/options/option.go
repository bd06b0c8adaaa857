package options

// An option is one row of the table. The parser, the help, the manual and the completion all read it.
type option struct {
	id     id // zero when no rule refers to the option
	short  byte
	traits trait
	name   string
	alias  string // an older long name
	value  string // what the help calls its argument; empty when it takes none
	// variables can stand in for the option. The last one that is set wins.
	variables []string
	exports   string // the variable in which tasks see the value from the command line
	help      string
	words     string             // the argument's keywords, one "word\tmeaning" a line
	check     func(string) error // the syntax of a value that is otherwise unused
}

type trait uint8

const (
	optional  trait = 1 << iota // the argument may be left out, and so must be attached
	resets                      // each component of a step starts without it
	typedOnly                   // its variables ask nothing of a step
	common                      // listed by --help
	replies                     // the value "help" lists its words
	forPlugin                   // a plugin reads it, from Step.Plugins
	ofSite                      // no row of the table, but an option of one of srun's plugins
)

func (o *option) is(t trait) bool { return o.traits&t != 0 }

// variablesRead leaves out the variables that cannot matter to a step, which are never looked up.
func (o *option) variablesRead(class class) []string {
	if class == allocationClass || o.is(typedOnly) {
		return nil
	}
	return o.variables
}

// A group is a heading of the help, and says what becomes of its options.
type group struct {
	title   string
	class   class
	options []option
}

type class uint8

const (
	stepClass       class = iota // srun's, and acted on
	ownClass                     // glaunch's: never abbreviated, so that srun's abbreviations keep their meaning
	slurmClass                   // handed to the real srun
	allocationClass              // checked, then ignored
)

// allOptions yields every row with its class.
func allOptions(yield func(*option, class) bool) {
	for g := range table {
		for o := range table[g].options {
			if !yield(&table[g].options[o], table[g].class) {
				return
			}
		}
	}
}

// An id names an option to the rules.
type id uint8

const (
	optAccelBind id = iota + 1
	optAutocomplete
	optBB
	optBBF
	optBegin
	optChdir
	optConstraint
	optCoreSpec
	optCoresPerSocket
	optCPUBind
	optCPUsPerGPU
	optCPUsPerTask
	optDisableStatus
	optDistribution
	optDrain
	optDryRun
	optEach
	optEpilog
	optError
	optExact
	optExclude
	optExclusive
	optExport
	optExternalLauncher
	optExtraNodeInfo
	optGPUBind
	optGPUs
	optGPUsPerNode
	optGPUsPerSocket
	optGPUsPerTask
	optGres
	optGresFlags
	optHalt
	optHelp
	optHetGroup
	optHint
	optIgnoreSignals
	optImmediate
	optInput
	optJobID
	optJobLog
	optJobName
	optKillOnBadExit
	optLabel
	optMem
	optMemBind
	optMemPerCPU
	optMemPerGPU
	optMPI
	optMultiProg
	optNodefile
	optNodelist
	optNodes
	optNoKill
	optOOMKillStep
	optOpenMode
	optOutput
	optOvercommit
	optOverlap
	optOversubscribe
	optPreserveEnv
	optProlog
	optPropagate
	optPty
	optQuiet
	optQuitOnInterrupt
	optRelative
	optResume
	optRetries
	optSegment
	optShard
	optLiteral
	optAsJob
	optSameWork
	optSocketsPerNode
	optTable
	optTaskEpilog
	optTaskProlog
	optTasks
	optTasksPerCore
	optTasksPerGPU
	optTasksPerNode
	optTasksPerSocket
	optThreadsPerCore
	optTime
	optTresBind
	optTresPerTask
	optUnbuffered
	optUsage
	optVerbose
	optVersion
	optWait
	optNodeTimeout
	optWaitForChildren
	optWhole
	optX11
)
