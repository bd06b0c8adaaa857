module glaunch

go 1.26
