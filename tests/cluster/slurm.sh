#!/bin/bash
# A one-node Slurm in the current folder. Run it as root in new network, host-name and process namespaces.
set -e
ip link set lo up
ip addr add 127.0.0.2/8 dev lo  # with 127.0.0.1 alone, Slurm resolves no names
hostname localhost
mkdir state spool
cat > "$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$PWD/munge.sock,cred_expire=5  # a requeued job waits for its credential to expire
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
MaxArraySize=4
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES
PartitionName=urgent Nodes=ALL PriorityTier=2
END
mungekey --create --keyfile=key
munged --foreground --force --key-file=key --socket="$PWD/munge.sock" --pid-file=munged.pid --seed-file=seed &
until [ -S munge.sock ]; do sleep 0.1; done
slurmctld -D -c &
slurmd -D &
until sinfo --noheader --format=%t | grep -q idle; do sleep 0.2; done
touch ready
wait
