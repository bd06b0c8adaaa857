package pmix

import "strconv"

// ServerName is the namespace of the server itself.
const ServerName = "glaunch-pmix"

// NativeSecurity overrides a site's choice of munge, in its variables or its files. The node asks the kernel who has connected.
const NativeSecurity = "PMIX_MCA_psec=native"

// Variables returns what libpmix would put in every task's environment, without having to load it.
// Clients tell the server's version by which addresses are set; a bare name means unset.
func Variables(jobName, host string, port int, servesVersion4 bool) []string {
	uri := ServerName + ".0;tcp4://127.0.0.1:" + strconv.Itoa(port)
	sinceVersion4 := ""
	if servesVersion4 {
		sinceVersion4 = "=" + uri
	}
	return []string{
		"PMIX_NAMESPACE=" + Namespace(jobName), "PMIX_HOSTNAME=" + host,
		"PMIX_SERVER_URI2=" + uri, "PMIX_SERVER_URI21=" + uri, "PMIX_SERVER_URI3=" + uri,
		"PMIX_SERVER_URI4" + sinceVersion4, "PMIX_SERVER_URI41" + sinceVersion4,
		"PMIX_SECURITY_MODE=native", "PMIX_GDS_MODULE=hash", "PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC",
	}
}
