package standin

// This file lays out the tables of sacct and sstat.

import (
	"iter"
	"slices"
	"strconv"
	"strings"
)

// accountFields has each field's width, negative if it is flush left. An abbreviation means the first field that it fits.
const accountFields = `Account%10 AdminComment%15 AllocCPUS%10 AllocNodes%10 AllocTRES%10 AssocID%7 AveCPU%10 AveCPUFreq%10 AveDiskRead%14
AveDiskWrite%14 AvePages%10 AveRSS%10 AveVMSize%10 BlockID%16 Cluster%10 Comment%14 Constraints%19 ConsumedEnergy%14 ConsumedEnergyRaw%17
Container%19 CPUTime%10 CPUTimeRAW%10 DBIndex%-21 DerivedExitCode%15 Elapsed%10 ElapsedRaw%10 Eligible%19 End%19 ExitCode%8 Exclusive%14 Extra%14
FailedNode%8 Flags%19 GID%6 Group%9 JobID%-12 JobIDRaw%-12 JobName%10 Layout%9 Licenses%10 MaxDiskRead%12 MaxDiskReadNode%15 MaxDiskReadTask%15
MaxDiskWrite%12 MaxDiskWriteNode%16 MaxDiskWriteTask%16 MaxPages%8 MaxPagesNode%12 MaxPagesTask%14 MaxRSS%10 MaxRSSNode%10 MaxRSSTask%10
MaxVMSize%10 MaxVMSizeNode%14 MaxVMSizeTask%14 McsLabel%12 MinCPU%10 MinCPUNode%10 MinCPUTask%10 NCPUS%10 NNodes%8 NodeList%15 NTasks%8
OriginalSLUID%14 OverSubscribe%14 Partition%10 Planned%10 PlannedCPU%10 PlannedCPURAW%13 Priority%10 QOS%10 QOSRAW%6 QOSREQ%10 Reason%22
ReqCPUFreq%10 ReqCPUFreqGov%13 ReqCPUFreqMax%13 ReqCPUFreqMin%13 ReqCPUS%8 ReqMem%10 ReqNodes%8 ReqTRES%10 Reservation%20 ReservationId%8
ReqReservation%20 Reserved%10 Restarts%8 ResvCPU%10 ResvCPURAW%10 Start%19 State%10 SegmentSize%11 SLUID%14 StdErr%20 StdIn%20 StdOut%20 Submit%19
SubmitLine%20 Suspended%10 SystemComment%15 SystemCPU%10 Timelimit%10 TimelimitRaw%10 TotalCPU%10 TRESUsageInAve%14 TRESUsageInMax%14
TRESUsageInMaxNode%18 TRESUsageInMaxTask%18 TRESUsageInMin%14 TRESUsageInMinNode%18 TRESUsageInMinTask%18 TRESUsageInTot%14 TRESUsageOutAve%15
TRESUsageOutMax%15 TRESUsageOutMaxNode%19 TRESUsageOutMaxTask%19 TRESUsageOutMin%15 TRESUsageOutMinNode%19 TRESUsageOutMinTask%19
TRESUsageOutTot%15 UID%6 User%9 UserCPU%10 WCKey%10 WCKeyID%10 WorkDir%20`

// statusFields are sstat's, where they differ.
const statusFields = `AveDiskRead%12 AveDiskWrite%12 Nodelist%20 Pids%20`

const widestColumn = 1 << 16

type column struct {
	title string
	width int
}

func (c column) field() string { return strings.ToLower(c.title) }

func knownColumns(fields string) (columns []column) {
	for entry := range strings.FieldsSeq(fields) {
		title, width, _ := strings.Cut(entry, "%")
		columns = append(columns, column{title, number(width)})
	}
	return columns
}

func number(digits string) int {
	value, _ := strconv.Atoi(digits) // Slurm's commands, too, read anything else as 0
	return value
}

// chooseColumns reads names such as jobn%-30. A field that is named twice has the latest width both times.
func chooseColumns(names []string, known []column) ([]column, error) {
	chosen := make([]int, len(names))
	for index, entry := range names {
		name, width, hasWidth := strings.Cut(strings.ToLower(strings.TrimSpace(entry)), "%")
		at := slices.IndexFunc(known, func(c column) bool { return c.field() == name })
		if at < 0 {
			at = slices.IndexFunc(known, func(c column) bool { return strings.HasPrefix(c.field(), name) })
		}
		if at < 0 || name == "" || max(number(width), -number(width)) > widestColumn {
			return nil, errNotOurs
		}
		chosen[index] = at
		if hasWidth {
			known[at].width = number(width)
		}
	}
	columns := make([]column, len(chosen))
	for index, at := range chosen {
		columns[index] = known[at]
	}
	return columns, nil
}

func fieldsOf(columns []column) (fields []string) {
	for _, c := range columns {
		fields = append(fields, c.field())
	}
	return fields
}

// printTable follows -n, -p, -P and --delimiter.
func (c *call) printTable(args arguments, columns []column, rows iter.Seq[row]) {
	parsable, delimiter := args.last("parsable", "parsable2").name, "|"
	if args.has("delimiter") {
		delimiter = args.last("delimiter").value
	}
	end := delimiter
	switch parsable {
	case "":
		delimiter, end = " ", " "
	case "parsable2":
		end = ""
	}
	cells := make([]string, len(columns))
	printLine := func(cell func(col column, width int) string) {
		for index, col := range columns {
			width := max(col.width, -col.width)
			if parsable != "" {
				width = 0
			}
			cells[index] = pad(cell(col, width), width, col.width > 0)
		}
		_, _ = c.stdout.WriteString(strings.Join(cells, delimiter) + end + "\n")
	}
	if !args.has("noheader") {
		printLine(func(col column, width int) string { return cut(col.title, width) })
		if parsable == "" {
			printLine(func(_ column, width int) string { return strings.Repeat("-", width) })
		}
	}
	for r := range rows {
		printLine(func(col column, width int) string { return c.fit(col.field(), r[col.field()], width) })
	}
}

func cut(value string, width int) string {
	if width == 0 {
		return value
	}
	return value[:min(len(value), width)]
}

// fit cuts text and ends it in +, but lets numbers and spans overflow.
func (c *call) fit(field, value string, width int) string {
	if width == 0 || len(value) <= width {
		return value
	}
	switch field {
	case "start", "end", "submit", "eligible":
		if c.release() < releaseWithHashedDates {
			return cut(value, width)
		}
		return strings.Repeat("#", width)
	case "elapsed", "cputime", "suspended", "reserved", "planned", "resvcpu", "plannedcpu", "elapsedraw", "cputimeraw", "dbindex",
		"alloccpus", "ncpus", "reqcpus", "ntasks", "uid", "gid", "priority", "associd", "maxrsstask":
		return value
	}
	return value[:width-1] + "+"
}
