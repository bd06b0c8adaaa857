package slurm

// This file asks scontrol on behalf of glaunchctl and the stand-ins.

import (
	"os"

	"glaunch/launcher/internal/sys/process"
)

// Show returns the output of `scontrol show`, with times in Unix seconds.
func (c Client) Show(args ...string) (string, error) {
	path, err := FindCommand(c.Env, "scontrol")
	if err != nil {
		return "", err
	}
	env := append(withoutPrefixes(os.Environ(), "SCONTROL_", "SLURM_CLUSTERS=", "SLURM_TIME_FORMAT="), "SLURM_TIME_FORMAT=%s")
	output, err := c.Supervisor.Output(process.Command{Path: path, Args: append([]string{"scontrol", "show"}, args...), Env: env}, c.patience())
	return string(output), err
}

// ClusterName is empty where Slurm cannot be asked.
func (c Client) ClusterName() string {
	if name := c.Env.Get("SLURM_CLUSTER_NAME"); name != "" {
		return name
	}
	config, _ := c.Show("config")
	return parseConfig(config)["ClusterName"]
}
