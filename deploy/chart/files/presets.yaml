# Made by `make generate`.
agent: agents.v1beta1.agent-install.openshift.io
kubevirt: virtualmachineinstances.v1.kubevirt.io
metal3: baremetalhosts.v1alpha1.metal3.io
tinkerbell: hardware.v1alpha1.tinkerbell.org
