#!/usr/bin/env bash
# Runs in a job of nodes n1 to n3.
uneven=(-n4 -m arbitrary -w 'n2,n1,n2,n2')
for library in mpich openmpi; do
  echo $library
  glaunch -O -N2 -n4 -m block "$PROGRAMS/layout.$library"
  glaunch -O -N3 -n4 -m cyclic "$PROGRAMS/layout.$library"
  glaunch -O "${uneven[@]}" "$PROGRAMS/layout.$library"
  for mishap in abort die-early skip; do
    glaunch -N2 -n2 "$PROGRAMS/mishap.$library" $mishap
    echo "$mishap $?"
  done
  # A peer may abort before the death is reported, so the status varies.
  glaunch -N2 -n2 "$PROGRAMS/mishap.$library" die || echo 'die failed'
done

echo 'direct modex'
OMPI_MCA_pmix_base_collect_data=0 OMPI_MCA_pmix_base_async_modex=1 glaunch -O -N3 -n4 -m cyclic "$PROGRAMS/layout.openmpi"

echo libpmi2
glaunch -O -N2 -n4 -m block "$PROGRAMS/pmi2" | sort
glaunch -O -N2 -n3 -m cyclic "$PROGRAMS/pmi2" | sort
glaunch -O "${uneven[@]}" "$PROGRAMS/pmi2" | sort
glaunch -N2 -n2 "$PROGRAMS/pmi2" 'out of tea' 2>&1 | grep -o 'rank 1 called.*'

echo names
glaunch -N2 -n2 "$PROGRAMS/names.mpich"
glaunch -N2 -n2 "$PROGRAMS/names.openmpi"
glaunch -N2 -n2 "$PROGRAMS/names.openmpi" connect | sort
