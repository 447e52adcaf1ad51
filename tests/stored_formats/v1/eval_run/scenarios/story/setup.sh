#!/bin/bash
setup-helpers run create_base_repo
